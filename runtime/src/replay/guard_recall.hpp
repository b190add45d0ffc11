#pragma once

#include "replay/past_calls.hpp"
#include "replay/replay.hpp"

namespace tenter {

/// The hooks of a replay. A built-in guard looks at the workspace's files and at git, which have
/// moved on since a stored call. So where its settings are what they were, it gives the verdict
/// that it gave then.
class GuardRecall {
 public:
  explicit GuardRecall(const ReplayPolicy& policy);

  /// Without those that decide nothing.
  [[nodiscard]] const HookManager& hooks() const { return hooks_; }

  /// The hooks are about to be given this call; or these changes of it. Both must last meanwhile.
  void turn_to(const PastCall& call, const PastChanges* changes = nullptr);
  /// Whether the hooks are known to say of the changes in hand what they said then.
  [[nodiscard]] bool recalls_changes(const Invocation& call) const;

 private:
  struct Subject;
  struct NamedHook {
    ReplayHook given;
    /// As it is registered.
    std::string name;
  };

  static Task<Verdict> judge(std::shared_ptr<const Subject> subject, NamedHook guard,
                             HookManager alone, BeforeToolContext call);
  static Task<Verdict> judge(std::shared_ptr<const Subject> subject, NamedHook guard,
                             HookManager alone, ApplyContext call);

  std::shared_ptr<Subject> subject_;
  HookManager hooks_;
  /// The `before_apply` hooks.
  std::vector<NamedHook> reviewers_;
};

}  // namespace tenter
