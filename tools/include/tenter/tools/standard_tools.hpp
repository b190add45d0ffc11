#pragma once

#include <string>
#include <vector>

#include <tenter/tools/sandbox.hpp>
#include <tenter/tools/tool.hpp>
#include <tenter/tools/workspace.hpp>

namespace tenter {

struct StandardToolOptions {
  /// For a command that names no timeout of its own.
  Duration command_timeout = std::chrono::minutes{2};
  /// Environment variables that commands see beside the allow-listed ones.
  std::vector<std::string> pass_environment;
  /// Confines commands, where bubblewrap can run. `Sandbox::none()` lets them run free.
  Sandbox sandbox;
};

/// `read_file`, `write_file`, `patch_file`, `search`, `list_files`, `run_command`, `use_process`
/// and, unless the sandbox's `network` is false, `web_fetch`. The file tools stay inside
/// `workspace`, and commands start there. One set serves any number of sessions.
ToolSet standard_tools(const Workspace& workspace, const StandardToolOptions& options = {});

}  // namespace tenter
