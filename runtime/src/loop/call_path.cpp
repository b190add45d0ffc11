#include "loop/call_path.hpp"

#include <fmt/format.h>

#include "async/blocking.hpp"
#include "async/cancellation.hpp"
#include "async/clock.hpp"
#include "core/calls.hpp"
#include "core/standard_names.hpp"
#include "files/change_tracking.hpp"
#include "files/proposed_diff.hpp"
#include "loop/judgement.hpp"
#include "paths/resolve.hpp"
#include "permission/rule_book.hpp"
#include "permission/unasked.hpp"
#include "posix/random.hpp"
#include "session/window.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

using Action = Ruling::Action;

CallResult not_run(Outcome outcome, std::string text, std::string decided_by) {
  return {outcome, std::move(text), std::move(decided_by), false};
}

std::string name_of(const ResolvedPath& path) {
  return path.inside_workspace() && !is_opened_to_reading(path) ? path.relative() : path.real;
}

/// A write counts for its formatter.
bool may_start_processes(const Invocation& call) {
  const std::string_view name = external_name(call.tool());
  return call.effects().may_write() || name == "Grep" || name == "Glob";
}

std::string fit_for_model(std::string text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) return to_utf8(std::move(text));
  return shortened(text, max_bytes, "To see more, ask the tool for less at a time.");
}

class CallPath {
 public:
  CallPath(RunContext& run, StepSnapshots& snapshots, std::size_t index, Invocation call,
           asio::cancellation_state cancellation)
      : run_{run},
        snapshots_{snapshots},
        index_{index},
        call_{std::move(call)},
        cancellation_{cancellation},
        args_changed_{was_mended(call_)} {}

  /// Gives nothing if the approver deferred.
  Task<std::optional<CallResult>> decide_and_execute() {
    if (!open_call().question) run_.emit({.type = EventType::tool_started, .call = &call_});
    if (open_call().started_with) co_return interrupted();
    if (auto result = must_not_start()) co_return result;

    Judgement judgement = co_await judge(run_, call_, observer());
    call_ = std::move(judgement.call);
    args_changed_ |= judgement.rewritten;
    substituted_ = judgement.substituted;
    context_ = std::move(judgement.context);
    if (cancelled()) co_return must_not_start();

    Ruling& ruling = judgement.ruling;
    if (ruling.action != Action::deny) {
      if (open_call().answer && was_asked_about()) apply(*open_call().answer, ruling);
      if (ruling.action == Action::ask) co_await ask_approver(ruling);
      if (auto result = must_not_start()) co_return result;
      if (ruling.action == Action::ask) co_return std::nullopt;
    }
    if (ruling.action == Action::deny) {
      if (judgement.refusal == Outcome::denied) ruling.reason.insert(0, "Permission denied. ");
      co_return not_run(judgement.refusal, std::move(ruling.reason), std::move(ruling.decided_by));
    }
    co_return co_await execute(std::move(ruling.decided_by));
  }

  Task<> record(CallResult result) {
    std::string raw = fit_for_model(std::exchange(result.text, {}), run_.limits.max_result_bytes);
    CallResult unchecked = result;
    unchecked.text = std::move(raw);
    unchecked.context = std::move(context_);
    if (result.ran) run_.folder_rules.visit(call_);
    const bool succeeded = result.outcome == Outcome::ok || substituted_;
    result.text = co_await run_.hooks.execute_after_tool(call_, std::move(unchecked), observer());
    if (files_before_)
      co_await blocking([&] { track_after_call(call_, *files_before_, succeeded, result.text); });

    auto message = std::make_shared<const Message>(Message{.role = Role::tool,
                                                           .text = result.text,
                                                           .call_id = call_.call_id(),
                                                           .is_error = !succeeded});
    run_.session.budget.count_call(call_, succeeded ? Outcome::ok : result.outcome);
    run_.session.add(record::Result{index_, std::move(message), result.outcome, result.duration,
                                    take_trace(result.decided_by), take_seen_files()});
    co_await run_.session.commit();
    // First, because a listener may write into the workspace.
    if (snapshotted_) co_await snapshots_.after_call(index_);
    run_.emit({.type = EventType::tool_finished, .call = &call_, .call_result = &result});
  }

 private:
  [[nodiscard]] bool cancelled() const { return is_cancelled(cancellation_); }
  [[nodiscard]] const OpenCall& open_call() const { return run_.session.open_calls()[index_]; }

  static CallResult interrupted() {
    return not_run(Outcome::unknown,
                   "The run was interrupted during this call, so its outcome is unknown: it may "
                   "have done all, part or none of its work. Check before you repeat it.",
                   {});
  }

  [[nodiscard]] std::optional<CallResult> must_not_start() const {
    if (!run_.session.failure().empty()) {
      return not_run(Outcome::cancelled, "The call did not run, because it could not be recorded.",
                     "journal");
    }
    if (run_.halt) {
      return not_run(Outcome::cancelled, "The call did not run, because a hook ended the run.",
                     run_.halt->hook);
    }
    if (!cancelled() && !run_.session.open_calls_are_stale()) return std::nullopt;
    return not_run(Outcome::cancelled, "The call was cancelled before it started.", "cancellation");
  }

  [[nodiscard]] HookObserver observer() {
    return [this](const HookReport& report) { hooks_.push_back(run_.observe(report, &call_)); };
  }

  /// What no record of this call holds yet.
  CallTrace take_trace(const std::string& decided_by) {
    hooks_.shrink_to_fit();
    CallTrace trace{.hooks = std::exchange(hooks_, {})};
    if (std::exchange(traced_, true)) return trace;
    if (args_changed_) trace.args = json::serialize(call_.args());
    trace.decided_by = decided_by;
    for (const auto* paths : {&call_.effects().reads, &call_.effects().writes}) {
      for (const ResolvedPath& path : *paths) {
        trace.paths.push_back(name_of(path));
        for (const auto& alias : path.aliases) trace.paths.push_back(name_of({path.root, alias}));
      }
    }
    return trace;
  }

  std::vector<SeenFile> take_seen_files() {
    return run_.session.link()->seen_files.take_updates(call_.call_id());
  }

  [[nodiscard]] bool was_asked_about() const {
    const auto& question = open_call().question;
    return question && question->args == arguments_of(json::serialize(call_.args()));  // as stored
  }

  Task<> ask_approver(Ruling& ruling) {
    if (!run_.guard.approver() && !run_.session.supervisor) co_return deny_unasked(ruling);
    snapshots_.yield_turn();
    const bool is_new = !was_asked_about();
    if (is_new) {
      if (!call_.effects().writes.empty()) co_await blocking([&] { track_approval(call_); });
      run_.emit({.type = EventType::approval_requested, .text = ruling.reason, .call = &call_});
      co_await run_.fire(Timing::notification, "permission_prompt",
                         fmt::format("Tenter needs your permission to use {}", call_.tool()));
    }
    Approval approval = Approval::defer();
    if (run_.guard.approver()) approval = co_await consult(ruling);
    if (approval.action() != Approval::Action::defer) {
      apply(approval, ruling);
    } else if (is_new) {
      run_.session.add(record::Asked{index_, json::serialize(call_.args()), ruling.reason,
                                     random_id(20), take_seen_files()});
    }
  }

  Task<Approval> consult(const Ruling& ruling) {
    ApprovalRequest request{call_, ruling.reason, ruling.rules};
    if (!call_.effects().writes.empty()) {
      co_await blocking([&] {
        request.edit = proposed_edit(call_);
        if (request.edit) request.diff = diff_of(*request.edit);
      });
    }
    try {
      co_return co_await interruptible(run_.guard.approver()(request));
    } catch (...) {
      co_return cancelled()
          ? Approval::deny("The run was cancelled.", "cancellation")
          : Approval::deny("Asking for approval failed: " + current_exception_text());
    }
  }

  void apply(const Approval& approval, Ruling& ruling) const {
    run_.emit({.type = EventType::approval_resolved, .call = &call_, .approval = &approval});
    if (approval.always()) {
      for (const std::string& rule : ruling.rules)
        run_.session.link()->granted_rules.push_back(std::make_shared<const PermissionRule>(rule));
    }
    const bool allowed = approval.action() == Approval::Action::allow;
    ruling = {allowed ? Action::allow : Action::deny, approval.by(),
              approval.reason().empty()
                  ? "The user declined this call. Try another way, or ask them."
                  : approval.reason()};
  }

  Task<CallResult> execute(std::string decided_by) {
    veil_restricted_files(run_.guard, call_);
    const bool may_write = call_.effects().may_write();
    if (may_write) snapshotted_ = co_await snapshots_.before_call(index_, call_.effects());
    // After the workspace's turn, so that nobody waits for that while holding a permit.
    if (run_.session.supervisor && may_start_processes(call_))
      process_permit_ = co_await run_.session.supervisor->await_process_permit();
    if (auto result = must_not_start()) co_return *result;
    run_.session.add(record::Intent{index_, may_write, take_trace(decided_by)});
    co_await run_.session.commit();
    if (auto result = must_not_start()) co_return *result;

    if (may_change_seen_files(call_))
      co_await blocking([&] { files_before_ = track_before_call(call_); });
    const auto start = Clock::now();
    ToolResult output = co_await execute_call(call_);
    CallResult result{output.is_error ? Outcome::error : Outcome::ok, std::move(output.text),
                      std::move(decided_by), true, Clock::now() - start};
    if (output.is_error && cancelled()) {
      result.outcome = Outcome::cancelled;
      result.text = "The call was cancelled while it ran, and may have done part of its work.";
    }
    co_return result;
  }

  RunContext& run_;
  StepSnapshots& snapshots_;
  std::size_t index_;
  Invocation call_;
  asio::cancellation_state cancellation_;
  PackedHooks hooks_;
  std::string context_;
  std::shared_ptr<void> process_permit_;
  std::optional<std::vector<SeenFile>> files_before_;
  bool args_changed_;
  bool substituted_ = false;
  bool traced_ = false;
  bool snapshotted_ = false;
};

}  // namespace

Task<bool> settle_call(RunContext& run, StepSnapshots& snapshots, std::size_t index) {
  const ToolCall& request = run.session.requested_call(index);
  const std::string started_with = run.session.open_calls()[index].started_with.value_or("");
  Invocation call =
      co_await prepare(run, request, started_with.empty() ? request.arguments : started_with);
  CallPath path{run, snapshots, index, std::move(call),
                co_await asio::this_coro::cancellation_state};
  auto result = co_await path.decide_and_execute();
  if (result) co_await path.record(std::move(*result));
  co_return result.has_value();
}

}  // namespace tenter
