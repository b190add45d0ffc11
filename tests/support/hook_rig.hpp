#pragma once

#include "support/program.hpp"

namespace tenter::test {

/// An agent with external hooks, which keep their files in `folder`.
struct HookRig : Rig {
  HookRig() { state = AgentState{"Do the task.", {.workspace = Workspace{workspace.root()}}}; }
  HookRig(const HookRig&) = delete;
  HookRig& operator=(const HookRig&) = delete;
  ~HookRig() {  // NOLINT(bugprone-exception-escape): a failure here should end the test
    loop.run(external.close(0s));
    loop.run(hooks.drain());
  }

  void add(const ExternalHookSpec& spec) { hooks.register_hook(external.make_hook(spec)); }
  void on(const std::string& event, const std::string& command) {
    add({.event = event, .target = command});
  }
  /// A hook that prints `reply`.
  void replies(const std::string& event, const std::string& reply) {
    add({.event = event, .target = "printf", .args = {{"%s", reply}}});
  }
  /// A hook whose input `seen` gives.
  void watch(const std::string& event) { on(event, "cat >>" + (folder / "seen").string()); }
  [[nodiscard]] std::vector<json::object> seen() const { return json_lines(folder.read("seen")); }

  /// Runs one call, and gives its outcome.
  std::string run_call(const std::string& tool, const json::object& args) {
    model.calls(tool, args).says("Done.");
    status = run().status;
    return outcomes().at(0);
  }
  std::string touch() { return run_call("run_command", {{"command", "touch ran"}}); }

  Scratch folder;
  ExternalHooks external{{.directory = workspace.root()}};
  RunStatus status{};
};

}  // namespace tenter::test
