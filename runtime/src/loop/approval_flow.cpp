#include "loop/approval_flow.hpp"

#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/random.hpp>
#include <tenter/runtime/redacted_diff.hpp>

#include "async/blocking.hpp"
#include "core/redacted_call.hpp"
#include "files/change_tracking.hpp"
#include "files/proposed_diff.hpp"
#include "loop/question.hpp"
#include "permission/unasked.hpp"
#include "run/run_spans.hpp"
#include "text/exception_text.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

using Action = Ruling::Action;

std::vector<std::string> real_paths_of(const Invocation& call) {
  std::vector<std::string> real;
  for (const auto* paths : {&call.effects().reads, &call.effects().writes}) {
    for (const ResolvedPath& path : *paths) real.push_back(path.real);
  }
  return real;
}

/// Empty if they hold no secret.
std::vector<std::string> redacted_rules(const std::vector<std::string>& rules,
                                        const HookManager& hooks) {
  std::vector<std::string> shown = rules;
  for (std::string& rule : shown) rule = hooks.redacted(rule);
  if (shown == rules) shown.clear();
  return shown;
}

std::vector<std::string_view> changed_lines(std::string_view diff) {
  std::vector<std::string_view> lines = lines_of(diff);
  std::erase_if(lines, [](std::string_view line) {
    return !line.starts_with('+') && !line.starts_with('-');
  });
  return lines;
}

}  // namespace

Task<> ApprovalFlow::ask(PackedHooks& hooks) {
  Ruling& ruling = judgement_.ruling;
  if (!run_.has_anybody_to_ask()) co_return deny_unasked(ruling);
  const Invocation& call = judgement_.call;
  ApprovalRequest request{call, ruling.reason, ruling.rules, {}, {}, random_id(20)};
  if (!call.effects().writes.empty()) co_await blocking([&] { track_approval(call); });
  const std::string diff = co_await add_diff(request);
  co_await put(request, hooks, diff);
}

Task<> ApprovalFlow::ask_about_changes(PackedHooks& hooks, std::string diff) {
  const ApprovalRequest request{
      judgement_.call, judgement_.ruling.reason, {}, diff, {}, random_id(20), true};
  co_await put(request, hooks, diff);
}

Task<> ApprovalFlow::put(const ApprovalRequest& request, PackedHooks& hooks,
                         const std::string& diff) {
  const Ruling& ruling = judgement_.ruling;
  const Invocation& call = judgement_.call;
  const std::string reason = run_.hooks.redacted(ruling.reason);
  run_.session.add(record::Asked{index_, json::serialize(call.args()), reason, request.id,
                                 run_.session.resources()->seen_files.take_updates(call.call_id()),
                                 redacted_text(call), diff, real_paths_of(call),
                                 std::exchange(hooks, {}), run_.hooks.redacted(judgement_.context),
                                 ruling.rules, redacted_rules(ruling.rules, run_.hooks),
                                 request.has_run, false, call_span_began(run_, index_)});
  // Otherwise a crash during the question would leave the held changes without one.
  if (request.has_run && run_.guard.approver()) co_await run_.session.commit();
  run_.emit({.type = EventType::approval_requested,
             .text = reason,
             .call = &call,
             .diff = diff,
             .approval_id = request.id});
  run_.queue_notification(call, request.id);
  if (!run_.guard.approver()) co_return;
  co_await run_.send_notifications();
  co_await consult(request);
}

Task<> ApprovalFlow::resume() {
  // A denial that release 1.0.0 got at once has no question on record.
  const record::Asked asked = open_call().question.value_or(record::Asked{});
  judgement_.ruling = {Action::ask, "approver", asked.reason, {}, Decider::approver, true};
  judgement_.context = asked.context;
  judgement_.hooks_question = asked.reason;
  if (open_call().answer) co_return apply_answer();
  if (!run_.has_anybody_to_ask()) co_return deny_unasked(judgement_.ruling);
  if (!run_.guard.approver()) co_return;
  ApprovalRequest request{judgement_.call, asked.reason, asked.rules, {}, {},
                          asked.id,        asked.has_run};
  if (asked.has_run) {
    request.diff = asked.diff;
    co_return co_await consult(request);
  }
  // The approver sees the diff of now, so that is the one that it approves.
  if (std::string diff = co_await add_diff(request); diff != asked.diff) {
    record::Asked again = asked;
    again.id = request.id = random_id(20);
    again.diff = std::move(diff);
    again.hooks = {};
    run_.session.add(std::move(again));
  }
  co_await consult(request);
}

Task<bool> ApprovalFlow::approval_holds() {
  const record::Asked& asked = open_call().question.value();
  if (!asked.paths.empty() && asked.paths != real_paths_of(judgement_.call)) co_return false;
  if (asked.diff.empty()) co_return true;
  ApprovalRequest request{judgement_.call};
  const std::string diff = co_await add_diff(request);
  co_return changed_lines(diff) == changed_lines(asked.diff);
}

Task<std::string> ApprovalFlow::add_diff(ApprovalRequest& request) const {
  const auto& writes = request.call.effects().writes;
  if (writes.empty()) co_return "";
  co_return co_await blocking([&] {
    request.edit = proposed_edit(request.call);
    if (request.edit) request.diff = diff_of(*request.edit);
    return redacted_hunks(request.diff, writes.front().real.native(), run_.hooks);
  });
}

Task<> ApprovalFlow::consult(ApprovalRequest request) {
  describe_asker(run_, request);
  const auto caller = co_await asio::this_coro::cancellation_state;
  Approval approval = Approval::defer();
  try {
    approval = co_await interruptible(run_.guard.approver()(request));
  } catch (...) {
    approval = Approval::deny("Asking for approval failed: " + current_exception_text());
  }
  // `AgentState::answer` may have come first.
  if (!open_call().answer) {
    if (approval.action() == Approval::Action::defer) co_return;
    if (approval.action() == Approval::Action::deny && is_cancelled(caller)) {
      run_.session.add(
          record::Answered{index_, false, "cancellation", "The run was cancelled.", true});
    } else {
      run_.session.answer(index_, approval);
    }
  }
  // Now, so that a crash during the `after_tool` hooks cannot lose a denial.
  if (!open_call().answer->allowed) co_await run_.session.commit();
  apply_answer();
}

void ApprovalFlow::apply_answer() {
  const record::Answered& answer = open_call().answer.value();
  judgement_.ruling = {answer.allowed ? Action::allow : Action::deny,
                       answer.by,
                       answer.reason.empty()
                           ? "The user declined this call. Try another way, or ask them."
                           : answer.reason,
                       {},
                       answer.cancelled ? Decider::cancellation : Decider::approver,
                       true};
  const Approval approval = answer.allowed ? Approval::allow(answer.by, answer.reason)
                                           : Approval::deny(answer.reason, answer.by);
  const auto& asked = open_call().question;
  run_.emit({.type = EventType::approval_resolved,
             .call = &judgement_.call,
             .approval = &approval,
             .approval_id = asked ? std::string_view{asked->id} : ""});
}

}  // namespace tenter
