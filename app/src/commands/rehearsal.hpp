#pragma once

#include <tenter/runtime/check_call.hpp>

#include "commands/command_loop.hpp"
#include "setup/live_policy.hpp"

namespace tenter::app {

/// Puts calls to a policy, with no model, and runs no tool.
class Rehearsal {
 public:
  /// Throws `UsageError`.
  Rehearsal(const SettingsSources& sources, const Workspace& workspace);
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;
  ~Rehearsal();

  /// By the settings as they are now.
  CheckedCall check(const std::string& tool, json::object args, HookObserver observer = {});

  /// Runs the `after_tool` hooks, as if the call had ended so.
  void finish(const Invocation& call, CallResult result, HookObserver observer);

  [[nodiscard]] const Policy& policy() const { return *policy_.current(); }

 private:
  CommandLoop loop_;
  LivePolicy policy_;
  AgentState state_;
};

/// A stored session's calls, and where they are to be judged: in its workspace, unless the flags
/// name another.
struct RecordedCalls {
  Workspace workspace;
  std::vector<AuditEntry> calls;
};
RecordedCalls read_recorded_calls(const SettingsSources& sources, const std::string& session);

}  // namespace tenter::app
