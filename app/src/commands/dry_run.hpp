#pragma once

#include <set>

#include "assembly/assembly.hpp"
#include "commands/shadow_flag.hpp"
#include "flags/agent_flags.hpp"
#include "program/command_loop.hpp"
#include "replay/stage_checks.hpp"

namespace tenter::app {

/// Puts calls to a policy, with no model, and runs no tool.
class DryRun {
 public:
  /// An empty `workspace` is that of the flags. Throws `UsageError`.
  explicit DryRun(const SettingsFlags& flags, const std::filesystem::path& workspace = {},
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

  /// The project's files that have a relevant setting which is left out for want of trust.
  [[nodiscard]] std::set<std::string> untrusted_files(
      bool (*is_irrelevant)(std::string_view key)) const;

  [[nodiscard]] CommandLoop& loop() { return loop_; }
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
