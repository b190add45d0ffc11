#include "loop/command_support.hpp"

#include <tenter/io/strings.hpp>

#include "async/blocking.hpp"
#include "core/calls.hpp"
#include "loop/change_review.hpp"
#include "loop/connection_gate.hpp"
#include "loop/landed_changes.hpp"
#include "loop/progress_reports.hpp"
#include "permission/rule_book.hpp"
#include "text/exception_text.hpp"

namespace tenter {

bool CommandSupport::is_needed(const RunContext& run, const Invocation& call) {
  const Effects& effects = call.effects();
  return !effects.commands.empty() ||
         (run.session.background() && (effects.may_write() || call.kind() == ToolKind::execute));
}

Task<> CommandSupport::prepare() {
  const Effects& effects = call_.effects();
  if (effects.commands.empty() || is_typed_command(call_)) co_return;
  set_command_context(call_, context_);
  if (effects.background) freeze_denied_files(run_.guard, call_);
  if (effects.background && run_.session.control) {
    context_->permit = run_.session.control->try_background_permit();
    if (!context_->permit)
      throw std::runtime_error{
          "too many background commands are running. Stop one with use_process, or try later"};
  }
  if (!effects.sandboxed) co_return;
  context_->gate = connection_gate_for(run_, call_);
  if (const auto& denied = detail::RuleBook::of(run_.guard).denied_files)
    context_->masked = co_await slow_blocking([&] { return denied->masks_for(call_); });
}

Task<> CommandSupport::review_earlier_changes() {
  LiveQuestions questions{run_, index_};
  news_ = co_await review_background(run_, step_, &questions);
  co_await questions.close();
}

Task<ToolResult> CommandSupport::execute() {
  SessionResources::HostQuestions& shared = host_questions_of(*run_.session.resources());
  const auto questions = std::make_shared<LiveQuestions>(run_, index_);
  shared.open_call = questions;
  shared.call_opened.notify_all();
  std::unique_ptr<Background> reporter;
  if (run_.options.reports_progress) {
    reporter = std::make_unique<Background>();
    reporter->spawn(co_await asio::this_coro::executor, report_output(run_, call_, context_));
  }
  ToolResult result = co_await execute_call(call_);
  if (reporter) co_await reporter->finish(LoopClock::now());
  shared.open_call.reset();
  co_await questions->close();

  const auto& denied = detail::RuleBook::of(run_.guard).denied_files;
  if (!denied || call_.kind() != ToolKind::execute || result.text == result.details.note)
    co_return result;
  try {
    result.text = co_await denied->redact(call_, result.text);
  } catch (const std::exception&) {
    result = ToolResult::error("Its output is withheld, because it could not be checked: " +
                               current_exception_text());
  }
  co_return result;
}

Task<> CommandSupport::review_later_changes(std::span<const FileChange> landed,
                                            CallResult& result) {
  LiveQuestions questions{run_, index_};
  const std::string more = co_await review_background(run_, step_, &questions, landed);
  co_await questions.close();
  append_line(news_, more);
  if (!news_.empty()) add_note(result, news_);
}

}  // namespace tenter
