#pragma once

#include <tenter/io/cancellation.hpp>

#include "changes/step_changes.hpp"
#include "loop/command_support.hpp"
#include "loop/judgement.hpp"

namespace tenter {

/// Takes one call of the latest reply down the one path: validation, `before_tool`, permission,
/// the intent, the tool, `before_apply`, `after_tool`, the result. Returns false if it waits for
/// an approval, a client or a child. Must be awaited shielded: a cancelled call still gets its
/// result.
Task<bool> settle_call(RunContext& run, StepChanges& step, std::size_t index);

/// One call on that path.
class CallPath {
 public:
  CallPath(RunContext& run, StepChanges& step, std::size_t index, Invocation call,
           asio::cancellation_state cancellation);

  /// Gives nothing if the call waits.
  Task<std::optional<CallResult>> decide_and_execute();
  /// The run that takes over gives the call its outcome, so no hook or listener hears of this one.
  Task<> abandon();
  Task<> record(CallResult result);

 private:
  // Deciding and recording. call_path.cpp

  void emit_finished(const CallResult& result, std::size_t output_size) const;
  [[nodiscard]] bool cancelled() const { return is_cancelled(cancellation_); }
  [[nodiscard]] const OpenCall& open_call() const { return run_.state.open_calls[index_]; }
  /// Whether hooks may have changed the call's file, with more of its reply to come.
  [[nodiscard]] bool may_be_patched_again() const;
  static CallResult interrupted();
  static CallResult refused(Judgement& judgement);
  [[nodiscard]] std::optional<CallResult> result_before_judgement(bool was_asked_about) const;
  static CallResult outdated();
  [[nodiscard]] std::optional<CallResult> must_not_start() const;
  [[nodiscard]] HookObserver observer();
  /// What no record of this call holds yet.
  CallTrace take_trace(const std::string& decided_by, Decider decider);
  /// The call has the arguments that were shown, whatever its hooks would make of them now.
  Task<> resume_approval(Judgement& judgement);
  [[nodiscard]] bool is_clients() const;
  Task<std::optional<CallResult>> carry_out(Judgement& judgement);
  [[nodiscard]] bool is_abandoned() const {
    return run_.session.control && run_.session.control->is_abandoned;
  }
  static CallResult not_run(Outcome outcome, std::string text, Decider decider,
                            std::string name = {});

  // Calls that a child session or a host's client carries out. call_handoff.cpp

  Task<std::optional<CallResult>> start_child(const Ruling& ruling);
  /// Gives nothing while the child waits.
  Task<std::optional<CallResult>> follow_child();
  /// For a call whose start may lie in an earlier run.
  void take_up(const CallStart& start, CallResult& result);
  /// The host tells its client of the call when it stores the intent.
  Task<std::optional<CallResult>> start_wait(const Ruling& ruling);
  /// Gives nothing while the client has not answered.
  std::optional<CallResult> resume_wait();

  // Running a tool, and settling its changes. call_execution.cpp

  /// Gives nothing if the changes wait for an approval.
  Task<std::optional<CallResult>> execute(Judgement& judgement);
  [[nodiscard]] CallResult result_of(ToolResult output, Clock::time_point start) const;
  Task<ToolResult> run_tool(Decider decider, const std::string& decided_by);
  Task<> open_changes();
  Task<> begin_after_background();
  /// Gives a result if `preparation` fails, and the call cannot run safely.
  Task<std::optional<CallResult>> refusal_from(Task<> preparation);
  Task<std::optional<CallResult>> review_changes(Judgement& judgement, CallResult result);
  /// For changes that were asked about in an earlier run.
  Task<std::optional<CallResult>> resume_changes();
  Task<std::optional<CallResult>> conclude_changes(Judgement& judgement);
  Task<> close_changes();

  RunContext& run_;
  StepChanges& step_;
  std::size_t index_;
  Invocation call_;
  asio::cancellation_state cancellation_;
  PackedHooks hooks_;
  std::string context_;
  std::shared_ptr<void> process_permit_;
  std::optional<std::vector<SeenFile>> files_before_;
  std::shared_ptr<CallChanges> changes_;
  std::unique_ptr<CommandSupport> support_;
  std::vector<std::string> rejected_;
  bool args_changed_;
  /// `changes_` begin only once those of background commands are settled.
  bool awaits_background_ = false;
  bool substituted_ = false;
  bool temporary_ = false;
  bool needed_approval_ = false;
  bool traced_ = false;
};

}  // namespace tenter
