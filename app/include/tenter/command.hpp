#pragma once

#include <vector>

#include <tenter/hooks/hook.hpp>
#include <tenter/tools/tool.hpp>

namespace tenter {

/// What a program adds to the command.
struct CommandOptions {
  /// They run after the built-in guards and the settings' hooks, in every command that has a chain.
  /// `tenter serve` shares them among its tenants.
  std::vector<Hook> hooks;
  /// Beside the standard ones.
  std::vector<Tool> tools;
};

/// The whole of the `tenter` command, with its flags, signals and logs. Call it from `main`, before
/// any thread starts, and return its exit code. Link `tenter::command`.
int run_command_line(int argc, char** argv, const CommandOptions& options = {});

}  // namespace tenter
