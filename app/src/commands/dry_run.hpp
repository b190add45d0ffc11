#pragma once

#include "assembly/assembly.hpp"
#include "commands/shadow_flag.hpp"
#include "flags/agent_flags.hpp"
#include "program/command_loop.hpp"
#include "replay/stage_checks.hpp"

namespace tenter::app {

/// Calls, and where they are to be judged. By default, in the workspace of the flags.
struct RecordedCalls {
  std::filesystem::path workspace;
  AuditTrail trail;
};

/// A stored session's. They are judged in its workspace, unless the flags name another.
RecordedCalls read_recorded_calls(const SettingsFlags& flags, const std::string& session);

/// Puts calls to a policy, with no model, and runs no tool.
class DryRun {
 public:
  /// Its session has the tenant and the metadata of `calls`. Throws `UsageError`.
  explicit DryRun(const SettingsFlags& flags, const RecordedCalls& calls = {},
                  bool shadows_decide = false);
  DryRun(const DryRun&) = delete;
  DryRun& operator=(const DryRun&) = delete;
  ~DryRun();

  /// By the settings as they are now.
  CheckedCall check(const std::string& tool, json::object args, HookObserver observer = {});
  /// The same for a connection of the call, and for its changes. They throw
  /// `std::invalid_argument` for a call that is not valid, and if trust has lapsed.
  PolicyDecision check(UserCall call, const Destination& to, HookObserver observer);
  PolicyDecision check(UserCall call, std::vector<SupposedChange> changes, HookObserver observer);

  /// Runs the `after_tool` hooks, as if the call had ended so.
  void finish(const Invocation& call, CallResult result, HookObserver observer);

  /// In the order of the chain, once the work that hooks do in the background has ended.
  std::vector<HookStats> final_stats();

  [[nodiscard]] const Policy& policy() const { return policy_of(agent_); }
  [[nodiscard]] const ToolSet& tools() const { return Assembly::of(agent_).setup()->tools; }
  [[nodiscard]] const Workspace& workspace() const { return agent_.workspace(); }
  [[nodiscard]] const ShadowFlag& shadow() const { return shadow_; }

 private:
  /// By the settings as they are now. Throws `TrustLapsed`.
  Equipment equipment_for(const std::string& tool);

  CommandLoop loop_;
  Agent agent_;
  AgentState state_;
  ShadowFlag shadow_;
  /// The chain with `shadow_` applied, and the policy that it was made from.
  HookManager hooks_;
  std::weak_ptr<const Policy> hooks_from_;
};

}  // namespace tenter::app
