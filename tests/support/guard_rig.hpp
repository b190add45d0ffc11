#pragma once

#include "support/program.hpp"

namespace tenter::test {

inline json::object command(const std::string& text) {
  return {{"command", text}};
}

/// Judges calls, and never runs one. Its workspace and home lie side by side.
struct CheckRig {
  CheckRig() {
    folder.write("app/.git/HEAD", "");
    folder.write("home/.profile", "");
    tools = standard_tools(Workspace{root}, {.sandbox = Sandbox::none()});
  }

  CheckedCall check(const std::string& tool, json::object args) {
    return loop.run(check_call(state, tools, tool, std::move(args),
                               {.permission_guard = &guard, .hook_manager = &hooks}));
  }

  std::string decision(const std::string& text) {
    return std::string{to_string(check("run_command", command(text)).action)};
  }

  /// Those of `commands` that get another decision.
  Strings other_than(const std::string& expected, const Strings& commands) {
    Strings others;
    for (const std::string& text : commands) {
      if (decision(text) != expected) others.push_back(text);
    }
    return others;
  }

  Scratch folder;
  fs::path root = folder / "app";
  ScopedVariable home{"HOME", folder / "home"};
  ScopedVariable temp{"TMPDIR", ""};
  Loop loop;
  ToolSet tools;
  HookManager hooks;
  PermissionGuard guard{PermissionMode::bypass};
  AgentState state{""};
};

/// Runs calls for real, one run each, in one session.
struct CallRig : Rig {
  std::string call(const std::string& tool, const json::object& args) {
    model.calls(tool, args).says("Done.");
    state.add_prompt("Go on.");
    run();
    return results().back();
  }

  std::string run_command(const std::string& text) { return call("run_command", command(text)); }
};

/// Skips the test where bubblewrap cannot run.
inline bool sandbox_works() {
  try {
    std::ignore = Sandbox{{.mode = SandboxMode::on}};
    return true;
  } catch (const std::invalid_argument& error) {
    skip_because(error.what());
    return false;
  }
}

inline const std::string new_repository =
    "git init -qb main; git config user.name A; git config user.email a@example.com; ";

}  // namespace tenter::test
