#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "prompts/custom_commands.hpp"

namespace tenter {

struct Expansion {
  std::string prompt;
  /// The shell commands whose output goes with it.
  std::vector<std::string> commands;
};

/// Puts `arguments` into the command's body. They stay text: in a shell command they are quoted,
/// and they cannot add one.
Expansion expand(const CustomCommand& command, std::string_view arguments);

}  // namespace tenter
