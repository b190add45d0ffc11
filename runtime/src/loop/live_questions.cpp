#include "loop/live_questions.hpp"

#include <tenter/io/cancellation.hpp>
#include <tenter/io/random.hpp>

#include "async/uncancellable.hpp"
#include "core/redacted_call.hpp"
#include "text/exception_text.hpp"

namespace tenter {

struct LiveQuestions::Question {
  ApprovalRequest request;
  std::optional<Approval> answer;
  bool is_settled = false;
  Condition settled;
};

Task<std::optional<Approval>> LiveQuestions::ask(ApprovalRequest request) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  request.id = random_id(20);
  request.agent = request.call.agent();
  const auto question = std::make_shared<Question>(std::move(request));
  // In a job of the call's, which cannot end before that has.
  const Background::Job job = jobs_.spawn(co_await asio::this_coro::executor, put(question));
  while (!question->is_settled) {
    if (is_cancelled(caller)) job.cancel();
    if (!question->is_settled) co_await question->settled.wait();
  }
  co_return question->answer;
}

Task<> LiveQuestions::put(std::shared_ptr<Question> question) {
  const ApprovalRequest& request = question->request;
  const Invocation& call = request.call;
  const std::string reason = run_.hooks.redacted(request.reason);
  run_.session.add(record::Asked{.index = index_,
                                 .args = json::serialize(call.args()),
                                 .reason = reason,
                                 .id = request.id,
                                 .redacted_args = redacted_text(call),
                                 .diff = request.diff,
                                 .is_live = true});
  if (co_await uncancellable(run_.session.commit())) {
    run_.emit({.type = EventType::approval_requested,
               .text = reason,
               .call = &call,
               .diff = request.diff,
               .approval_id = request.id});
    run_.queue_notification(call, request.id);
    co_await run_.send_notifications();
    question->answer = co_await consult(request);
  }

  const Approval answer = question->answer.value_or(Approval::deny({}, "cancellation"));
  if (!run_.state.open_calls[index_].answer) {
    run_.session.add(record::Answered{index_, answer.action() == Approval::Action::allow,
                                      answer.by(), answer.reason(), !question->answer});
  }
  if (answer.action() == Approval::Action::allow) run_.session.grant(request.rules);
  co_await commit();
  run_.emit({.type = EventType::approval_resolved,
             .call = &call,
             .approval = &answer,
             .approval_id = request.id});
  question->is_settled = true;
  question->settled.notify_all();
}

Task<std::optional<Approval>> LiveQuestions::consult(const ApprovalRequest& request) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  Approval approval = Approval::defer();
  try {
    if (!run_.guard.approver()) co_return co_await run_.session.control->await_answer(request.id);
    approval = co_await interruptible(run_.guard.approver()(request));
  } catch (...) {
    approval = Approval::deny("Asking for approval failed: " + current_exception_text());
  }
  if (const auto& given = run_.state.open_calls[index_].answer)  // By `AgentState::answer`.
    co_return given->allowed ? Approval::allow(given->by, given->reason)
                             : Approval::deny(given->reason, given->by);
  if (is_cancelled(caller)) co_return std::nullopt;
  if (approval.action() != Approval::Action::defer) co_return approval;
  if (run_.session.control) co_return co_await run_.session.control->await_answer(request.id);
  co_return Approval::deny("Nobody can answer while the command runs.");
}

void LiveQuestions::commit_soon(const asio::any_io_executor& executor) {
  jobs_.spawn(executor, commit());
}

Task<> LiveQuestions::commit() {
  co_await uncancellable(run_.session.commit());
}

Task<> LiveQuestions::close() {
  return jobs_.finish(never);
}

}  // namespace tenter
