#include "loop/call_path.hpp"

#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "core/calls.hpp"
#include "core/redacted_call.hpp"
#include "core/tool_definition.hpp"
#include "files/change_tracking.hpp"
#include "files/reply_patches.hpp"
#include "loop/approval_flow.hpp"
#include "loop/progress_reports.hpp"
#include "loop/question.hpp"
#include "loop/subagent_call.hpp"
#include "paths/resolve.hpp"
#include "run/run_spans.hpp"
#include "session/window.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

using Action = Ruling::Action;

/// Whether a hook that sees an approved call again has anything to add to what it said before.
bool is_news(const HookTrace& hook, std::span<const HookTrace> earlier) {
  if (hook.verdict == "skip" || hook.verdict == "substitute" || hook.verdict == "halt") return true;
  if (hook.error.empty() && hook.notice.empty()) return false;
  return std::ranges::none_of(earlier, [&](const HookTrace& before) {
    return before.name == hook.name && before.error == hook.error && before.notice == hook.notice;
  });
}

std::string name_of(const ResolvedPath& path) {
  return path.inside_workspace() && !is_opened_to_reading(path) ? path.shown() : path.real;
}

std::string fit_for_model(std::string text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) return to_utf8(std::move(text));
  return shortened(text, max_bytes, "To see more, ask the tool for less at a time.");
}

}  // namespace

CallPath::CallPath(RunContext& run, StepChanges& step, std::size_t index, Invocation call,
                   asio::cancellation_state cancellation)
    : run_{run},
      step_{step},
      index_{index},
      call_{std::move(call)},
      cancellation_{cancellation},
      args_changed_{was_mended(call_)} {}

CallResult CallPath::not_run(Outcome outcome, std::string text, Decider decider, std::string name) {
  if (name.empty() && decider != Decider::none) name = to_string(decider);
  return {outcome, std::move(text), std::move(name), false, {}, {}, decider};
}

Task<std::optional<CallResult>> CallPath::decide_and_execute() {
  const bool was_asked_about = open_call().question || open_call().answer;
  if (run_.hooks.redacts()) co_await run_.redact(call_);
  if (open_call().waits_for_client()) co_return resume_wait();
  if (open_call().child != 0) co_return co_await follow_child();
  if (!was_asked_about) run_.emit({.type = EventType::tool_started, .call = &call_});
  if (open_call().question && open_call().question->has_run) co_return co_await resume_changes();
  if (auto result = result_before_judgement(was_asked_about)) co_return result;

  if (step_.lists_changes() && call_.effects().sandboxed) co_await step_.look_for_overlay(call_);
  Judgement judgement{call_};
  if (was_asked_about) {
    co_await resume_approval(judgement);
  } else {
    judgement = co_await judge(run_, call_, observer());
  }
  call_ = judgement.call;
  if (judgement.rewritten && run_.hooks.redacts()) co_await run_.redact(call_);
  args_changed_ |= judgement.rewritten;
  substituted_ = judgement.substituted;
  temporary_ = judgement.temporary;
  context_ = judgement.context;
  if (cancelled()) co_return must_not_start();

  const Ruling& ruling = judgement.ruling;
  if (!was_asked_about) ask_if_question(run_, judgement);
  const bool was_let_through = ruling.action != Action::deny;
  if (ruling.action == Action::ask && !was_asked_about) {
    step_.unlock();
    ApprovalFlow approval{run_, index_, judgement};
    co_await approval.ask(hooks_);
  }
  if (auto result = must_not_start(); result && was_let_through) co_return result;
  if (ruling.action == Action::ask) co_return std::nullopt;
  needed_approval_ = ruling.needed_approval;
  if (auto answer = result_of_question(run_, judgement, open_call())) co_return answer;
  if (ruling.action == Action::deny) co_return refused(judgement);
  co_return co_await carry_out(judgement);
}

Task<> CallPath::abandon() {
  if (changes_) co_await changes_->discard();
  run_.session.add(record::Result{
      index_, std::make_shared<const Message>(Message{.role = Role::tool}), Outcome::unknown});
}

Task<> CallPath::record(CallResult result) {
  if (!support_ && changes_ && result.ran && run_.session.background())
    support_ = std::make_unique<CommandSupport>(run_, step_, index_, call_);
  if (support_ && result.ran) {
    const auto landed = changes_ ? std::span{changes_->landed} : std::span<FileChange>{};
    co_await support_->review_later_changes(landed, result);
  }
  std::string raw = fit_for_model(std::exchange(result.text, {}), run_.limits.max_result_bytes);
  CallResult unchecked = result;
  unchecked.text = std::move(raw);
  unchecked.context = std::move(context_);
  const std::size_t output_size = unchecked.text.size();
  const bool succeeded = result.outcome == Outcome::ok || substituted_;
  result.text = co_await run_.hooks.execute_after_tool(call_, std::move(unchecked), observer(),
                                                       &result.images);
  if (files_before_)
    co_await blocking([&] { track_after_call(call_, *files_before_, succeeded, result.text); });
  if (succeeded && may_be_patched_again()) co_await blocking([&] { track_formatting(call_); });

  // First, so that the result and the list of changed files are committed together.
  if (changes_) co_await close_changes();

  auto message = std::make_shared<Message>(Message{.role = Role::tool,
                                                   .text = result.text,
                                                   .call_id = run_.state.requested_call(index_).id,
                                                   .is_error = !succeeded});
  run_.session.add_images(*message, result.images);
  run_.session.add(
      record::Result{index_, std::move(message), result.outcome, result.duration,
                     take_trace(result.decided_by, result.decider),
                     run_.session.resources()->seen_files.take_updates(call_.call_id()), temporary_,
                     result.details.exit_code});
  co_await run_.session.commit();
  end_call_span(run_, index_, call_, result);
  emit_finished(result, output_size);
}

void CallPath::emit_finished(const CallResult& result, std::size_t output_size) const {
  std::vector<ChangedFile> changed;
  if (changes_ && run_.options.reports_progress) changed = changed_files_in(changes_->landed);
  run_.emit(
      {.type = EventType::tool_finished,
       .text = std::string_view{result.text}.substr(std::min(output_size, result.text.size())),
       .call = &call_,
       .call_result = &result,
       .changed = changed});
}

bool CallPath::may_be_patched_again() const {
  return call_.edit() && index_ + 1 < run_.state.open_calls.size() &&
         run_.hooks.has_deciding_hooks(Timing::after_tool);
}

CallResult CallPath::interrupted() {
  return not_run(Outcome::unknown,
                 "The run was interrupted during this call, so its outcome is unknown: it may "
                 "have done all, part or none of its work. Check before you repeat it.",
                 Decider::none);
}

CallResult CallPath::refused(Judgement& judgement) {
  Ruling& ruling = judgement.ruling;
  if (judgement.refusal == Outcome::denied) ruling.reason.insert(0, "Permission denied. ");
  return not_run(judgement.refusal, std::move(ruling.reason), ruling.decider,
                 std::move(ruling.decided_by));
}

std::optional<CallResult> CallPath::result_before_judgement(bool was_asked_about) const {
  if (open_call().started_with) return interrupted();
  if (auto result = must_not_start()) return result;
  if (!run_.state.is_rest_denied || was_asked_about) return std::nullopt;
  return not_run(Outcome::cancelled,
                 "The call did not run, because the user declined an earlier one of this reply.",
                 Decider::approver, "user");
}

CallResult CallPath::outdated() {
  return not_run(Outcome::error,
                 "The file has changed since this call was shown for approval, so it is no longer "
                 "the one that was approved. Read the file again, and make the call anew.",
                 Decider::workspace);
}

std::optional<CallResult> CallPath::must_not_start() const {
  if (!run_.session.failure().empty()) {
    return not_run(Outcome::cancelled, "The call did not run, because it could not be recorded.",
                   Decider::journal);
  }
  if (const auto& halt = run_.session.halt()) {
    return not_run(Outcome::cancelled, "The call did not run, because a hook ended the run.",
                   Decider::hook, halt->hook);
  }
  const RunControl* control = run_.session.control;
  if (!cancelled() && !run_.session.has_moved_on() && !(control && control->ends_at_once))
    return std::nullopt;
  return not_run(Outcome::cancelled, "The call was cancelled before it started.",
                 Decider::cancellation);
}

HookObserver CallPath::observer() {
  return [this](const HookReport& report) { hooks_.push_back(run_.observe(report, call_)); };
}

CallTrace CallPath::take_trace(const std::string& decided_by, Decider decider) {
  hooks_.shrink_to_fit();
  CallTrace trace{.hooks = std::exchange(hooks_, {})};
  if (std::exchange(traced_, true)) return trace;
  if (args_changed_) {
    trace.args = json::serialize(call_.args());
    trace.redacted_args = redacted_text(call_);
  }
  trace.decided_by = decided_by;
  trace.decider = decider;
  trace.needed_approval = needed_approval_;
  trace.on_overlay = call_.effects().sandboxed && runs_on_overlay(call_);
  for (const auto* paths : {&call_.effects().reads, &call_.effects().writes}) {
    for (const ResolvedPath& path : *paths) {
      trace.paths.push_back(name_of(path));
      for (const auto& alias : path.aliases) trace.paths.push_back(name_of({path.root, alias}));
    }
  }
  return trace;
}

Task<> CallPath::resume_approval(Judgement& judgement) {
  const record::Asked asked = open_call().question.value_or(record::Asked{});
  if (!asked.args.empty() && arguments_of(asked.args) != call_.args()) {
    judgement.call = co_await rewrite_call(call_, arguments_of(asked.args));
    judgement.rewritten = true;
    if (run_.hooks.redacts()) co_await run_.redact(judgement.call);
  }
  if (!open_call().answer) step_.unlock();
  ApprovalFlow approval{run_, index_, judgement};
  co_await approval.resume();
  if (judgement.ruling.action != Action::allow) co_return;

  // The trail and the model get what the hooks say once, as if the answer had come at once.
  const std::vector<HookTrace> earlier = asked.hooks.unpacked();
  const HookObserver keep_news = [&](const HookReport& report) {
    const HookTrace hook = run_.observe(report, call_);
    if (is_news(hook, earlier)) hooks_.push_back(hook);
  };
  judgement.context.clear();
  co_await judge_approved(run_, call_, judgement, keep_news);
  const std::string again = run_.hooks.redacted(std::exchange(judgement.context, asked.context));
  if (asked.context.find(again) == std::string::npos) append_line(judgement.context, again);
}

bool CallPath::is_clients() const {
  const Tool* tool = run_.tools.find(call_.tool());
  return tool && detail::ToolDefinition::of(*tool).is_clients;
}

Task<std::optional<CallResult>> CallPath::carry_out(Judgement& judgement) {
  if (subagents_of(run_, call_.tool())) return start_child(judgement.ruling);
  return is_clients() ? start_wait(judgement.ruling) : execute(judgement);
}

Task<bool> settle_call(RunContext& run, StepChanges& step, std::size_t index) {
  begin_call_span(run, index);
  const ToolCall& request = run.state.requested_call(index);
  const std::string started_with = run.state.open_calls[index].started_with.value_or("");
  Invocation call =
      co_await prepare(run, request, started_with.empty() ? request.arguments : started_with);
  CallPath path{run, step, index, std::move(call), co_await asio::this_coro::cancellation_state};
  auto result = co_await path.decide_and_execute();
  if (result && run.session.control && run.session.control->is_abandoned) {
    co_await path.abandon();
  } else if (result) {
    co_await path.record(std::move(*result));
  }
  co_return result.has_value();
}

}  // namespace tenter
