#pragma once

#include "changes/step_changes.hpp"
#include "loop/judgement.hpp"

namespace tenter {

/// Decides the fate of one call's changes: `Edit` deny rules, the `before_apply` chain, and a
/// person if a hook asks for one. It amends the call's result with what did not land, and why. Its
/// functions must be awaited shielded.
class ChangeReview {
 public:
  enum class Step {
    /// The result is complete.
    done,
    /// The changes are held, and the question is on record.
    waits,
    /// An overlay cannot do what the command needs. Nothing has landed, and the tool is to run
    /// again.
    runs_again,
  };

  /// `hooks` gets the reports of those that run.
  ChangeReview(RunContext& run, StepChanges& step, std::size_t index, Judgement& judgement,
               PackedHooks& hooks, std::shared_ptr<CallChanges>& changes)
      : run_{run},
        step_{step},
        index_{index},
        judgement_{judgement},
        hooks_{hooks},
        changes_{changes} {}

  /// Just after the tool.
  Task<Step> judge(CallResult& result);
  /// After `waits`, once the judgement has the answer as its ruling. Gives nothing if the changes
  /// are no longer held.
  Task<std::optional<CallResult>> conclude();

  /// Gives up what the call should not hold while a person thinks.
  std::function<void()> before_waiting;
  /// For the audit.
  std::vector<std::string> rejected_paths;

 private:
  Task<> reject_by_rules();
  Task<ApplyDecision> consult_hooks();
  Task<bool> prepare_direct_run(const CallResult& result);
  /// Adds the conflicts, and what follows from all rejections. Gives whether anything is left.
  Task<bool> settle_rejections();
  Task<Step> ask(CallResult& result, ApplyDecision decision);
  Task<> apply(CallResult& result);
  Task<> reject_all(CallResult& result, Ruling ruling, Outcome outcome);
  Task<> fail(CallResult& result, std::string why);
  void mark_unapplied(CallResult& result, std::string_view why) const;
  void list_rejected();
  void add_rejection(Rejection rejection, Decider decider);
  [[nodiscard]] std::vector<Change> remaining() const;
  [[nodiscard]] bool has_remaining() const;
  [[nodiscard]] HookObserver observer();
  void report_warnings(CallResult& result);

  RunContext& run_;
  StepChanges& step_;
  std::size_t index_;
  Judgement& judgement_;
  PackedHooks& hooks_;
  std::shared_ptr<CallChanges>& changes_;

  std::optional<PendingChanges> pending_;
  std::vector<Change> visible_;
  PathSet rejected_;
  /// For the model: what was rejected, and why.
  std::string reasons_;
  /// Of the first rejection.
  Ruling rejecter_;
};

/// For `SessionResources::direct_command`.
std::size_t command_key(const Invocation& call);

/// Appends it in brackets, to the text and to the details.
void add_note(CallResult& result, std::string_view note);

}  // namespace tenter
