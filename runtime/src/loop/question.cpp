#include "loop/question.hpp"

#include <fmt/format.h>

#include <tenter/runtime/redacted_diff.hpp>

#include "async/blocking.hpp"
#include "async/cancellation.hpp"
#include "core/redacted_call.hpp"
#include "files/change_tracking.hpp"
#include "files/proposed_diff.hpp"
#include "permission/unasked.hpp"
#include "posix/random.hpp"
#include "rules/permission_rule.hpp"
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

std::vector<std::string_view> changed_lines(std::string_view diff) {
  std::vector<std::string_view> lines = lines_of(diff);
  std::erase_if(lines, [](std::string_view line) {
    return !line.starts_with('+') && !line.starts_with('-');
  });
  return lines;
}

}  // namespace

Task<> Question::ask(const PackedHooks& hooks) {
  Ruling& ruling = judgement_.ruling;
  if (!run_.guard.approver() && !run_.session.supervisor) co_return deny_unasked(ruling);
  const Invocation& call = judgement_.call;
  ApprovalRequest request{call, ruling.reason, ruling.rules};
  if (!call.effects().writes.empty()) co_await blocking([&] { track_approval(call); });
  judgement_.approved_diff = co_await prepare(request);
  record::Asked asked{.index = index_,
                      .reason = run_.hooks.redacted(ruling.reason),
                      .diff = judgement_.approved_diff};

  run_.emit({.type = EventType::approval_requested,
             .text = asked.reason,
             .call = &call,
             .diff = asked.diff});
  co_await run_.fire(Timing::notification, "permission_prompt",
                     fmt::format("Tenter needs your permission to use {}", call.tool()));
  if (run_.guard.approver()) co_await consult(request);
  if (ruling.action != Action::ask) co_return;

  asked.args = json::serialize(call.args());
  asked.redacted_args = redacted_text(call);
  asked.id = random_id(20);
  asked.seen = run_.session.link()->seen_files.take_updates(call.call_id());
  asked.paths = real_paths_of(call);
  asked.hooks = hooks;
  run_.session.add(std::move(asked));
}

Task<> Question::take_up() {
  const OpenCall& open = run_.session.open_calls()[index_];
  Ruling& ruling = judgement_.ruling;
  ruling = {Action::ask, "approver"};
  if (open.question) {
    ruling.reason = open.question->reason;
    judgement_.approved_diff = open.question->diff;
  }
  if (open.answer) co_return apply(*open.answer);
  if (!run_.guard.approver()) {
    if (!run_.session.supervisor) deny_unasked(ruling);
    co_return;
  }
  ApprovalRequest request{judgement_.call, ruling.reason};
  judgement_.approved_diff = co_await prepare(request);
  co_await consult(request);
}

Task<bool> Question::approval_holds() {
  const auto& shown_paths = run_.session.open_calls()[index_].asked_paths;
  if (!shown_paths.empty() && shown_paths != real_paths_of(judgement_.call)) co_return false;
  if (judgement_.approved_diff.empty()) co_return true;
  ApprovalRequest request{judgement_.call};
  const std::string diff = co_await prepare(request);
  co_return changed_lines(diff) == changed_lines(judgement_.approved_diff);
}

Task<std::string> Question::prepare(ApprovalRequest& request) const {
  const auto& writes = request.call.effects().writes;
  if (writes.empty()) co_return "";
  co_return co_await blocking([&] {
    request.edit = proposed_edit(request.call);
    if (request.edit) request.diff = diff_of(*request.edit);
    return redacted_hunks(request.diff, writes.front().real.native(), run_.hooks);
  });
}

Task<> Question::consult(const ApprovalRequest& request) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  Approval approval = Approval::defer();
  try {
    approval = co_await interruptible(run_.guard.approver()(request));
  } catch (...) {
    approval = is_cancelled(caller)
                   ? Approval::deny("The run was cancelled.", "cancellation")
                   : Approval::deny("Asking for approval failed: " + current_exception_text());
  }
  if (approval.action() == Approval::Action::defer) co_return;
  if (approval.action() == Approval::Action::deny) {
    // Now, so that a crash during the `after_tool` hooks cannot lose the denial.
    run_.session.answer(index_, approval);
    co_await run_.session.commit();
  }
  apply(approval);
}

void Question::apply(const Approval& approval) {
  Ruling& ruling = judgement_.ruling;
  run_.emit(
      {.type = EventType::approval_resolved, .call = &judgement_.call, .approval = &approval});
  if (approval.always()) {
    for (const std::string& rule : ruling.rules)
      run_.session.link()->granted_rules.push_back(std::make_shared<const PermissionRule>(rule));
  }
  const bool allowed = approval.action() == Approval::Action::allow;
  ruling = {allowed ? Action::allow : Action::deny, approval.by(),
            approval.reason().empty() ? "The user declined this call. Try another way, or ask them."
                                      : approval.reason()};
}

}  // namespace tenter
