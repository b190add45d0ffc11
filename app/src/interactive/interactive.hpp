#pragma once

#include "commands/run.hpp"

namespace tenter::app {

struct InteractiveRequest {
  /// What a `--resume` with no id gets.
  static constexpr const char* pick = "pick";

  SessionRequest session;
  /// The first line, if it is given as an argument.
  std::string prompt;
};

/// `tenter` with no command.
int interactive_command(const InteractiveRequest& request);

}  // namespace tenter::app
