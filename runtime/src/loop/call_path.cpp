#include "loop/call_path.hpp"

#include <tenter/io/cancellation.hpp>
#include <tenter/io/random.hpp>
#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "async/clock.hpp"
#include "core/calls.hpp"
#include "core/redacted_call.hpp"
#include "core/standard_names.hpp"
#include "core/tool_definition.hpp"
#include "files/change_tracking.hpp"
#include "loop/approval_flow.hpp"
#include "loop/change_review.hpp"
#include "loop/command_support.hpp"
#include "loop/landed_changes.hpp"
#include "loop/question.hpp"
#include "loop/subagent_call.hpp"
#include "paths/resolve.hpp"
#include "permission/rule_book.hpp"
#include "session/window.hpp"
#include "text/exception_text.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

using Action = Ruling::Action;

CallResult not_run(Outcome outcome, std::string text, Decider decider, std::string name = {}) {
  if (name.empty() && decider != Decider::none) name = to_string(decider);
  return {outcome, std::move(text), std::move(name), false, {}, {}, decider};
}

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

bool changes_workspace(const Invocation& call) {
  const Effects& effects = call.effects();
  return effects.unknown || !effects.commands.empty() ||
         !std::ranges::all_of(effects.writes, &ResolvedPath::temporary);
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
  CallPath(RunContext& run, StepChanges& step, std::size_t index, Invocation call,
           asio::cancellation_state cancellation)
      : run_{run},
        step_{step},
        index_{index},
        call_{std::move(call)},
        cancellation_{cancellation},
        args_changed_{was_mended(call_)} {}

  /// Gives nothing if the call waits.
  Task<std::optional<CallResult>> decide_and_execute() {
    const bool was_asked_about = open_call().question || open_call().answer;
    if (run_.hooks.redacts()) co_await run_.redact(call_);
    if (open_call().waits_for_client()) co_return resume_wait();
    if (open_call().child != 0) co_return co_await follow_child();
    if (!was_asked_about) run_.emit({.type = EventType::tool_started, .call = &call_});
    if (open_call().question && open_call().question->has_run) co_return co_await resume_changes();
    if (open_call().started_with) co_return interrupted();
    if (auto result = must_not_start()) co_return result;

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
    if (ruling.action != Action::deny) {
      if (!was_asked_about && is_question(run_, call_))
        judgement.ruling = {Action::ask, ruling.decided_by,
                            std::string{call_.string_arg("question")}};
      if (ruling.action == Action::ask && !was_asked_about) {
        step_.unlock();
        ApprovalFlow approval{run_, index_, judgement};
        co_await approval.ask(hooks_);
      }
      if (auto result = must_not_start()) co_return result;
      if (ruling.action == Action::ask) co_return std::nullopt;
    }
    needed_approval_ = ruling.needed_approval;
    if (ruling.decider == Decider::approver && is_question(run_, call_))
      co_return tenter::result_of(open_call().answer.value());
    if (ruling.action == Action::deny) co_return refused(judgement);
    co_return co_await carry_out(judgement);
  }

  /// The run that takes over gives the call its outcome, so no hook or listener hears of this one.
  Task<> abandon() {
    if (changes_) co_await changes_->discard();
    run_.session.add(record::Result{
        index_, std::make_shared<const Message>(Message{.role = Role::tool}), Outcome::unknown});
  }

  Task<> record(CallResult result) {
    if (!support_ && changes_ && result.ran && run_.session.resources()->background)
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

    // First, so that the result and the list of changed files are committed together.
    if (changes_) co_await close_changes();

    auto message =
        std::make_shared<const Message>(Message{.role = Role::tool,
                                                .text = result.text,
                                                .call_id = run_.state.requested_call(index_).id,
                                                .is_error = !succeeded,
                                                .images = run_.session.add_images(result.images)});
    run_.session.add(
        record::Result{index_, std::move(message), result.outcome, result.duration,
                       take_trace(result.decided_by, result.decider),
                       run_.session.resources()->seen_files.take_updates(call_.call_id()),
                       temporary_, result.details.exit_code});
    co_await run_.session.commit();
    run_.emit(
        {.type = EventType::tool_finished,
         .text = std::string_view{result.text}.substr(std::min(output_size, result.text.size())),
         .call = &call_,
         .call_result = &result});
  }

 private:
  [[nodiscard]] bool cancelled() const { return is_cancelled(cancellation_); }
  [[nodiscard]] const OpenCall& open_call() const { return run_.state.open_calls[index_]; }

  static CallResult interrupted() {
    return not_run(Outcome::unknown,
                   "The run was interrupted during this call, so its outcome is unknown: it may "
                   "have done all, part or none of its work. Check before you repeat it.",
                   Decider::none);
  }

  static CallResult refused(Judgement& judgement) {
    Ruling& ruling = judgement.ruling;
    if (judgement.refusal == Outcome::denied) ruling.reason.insert(0, "Permission denied. ");
    return not_run(judgement.refusal, std::move(ruling.reason), ruling.decider,
                   std::move(ruling.decided_by));
  }

  static CallResult outdated() {
    return not_run(
        Outcome::error,
        "The file has changed since this call was shown for approval, so it is no longer "
        "the one that was approved. Read the file again, and make the call anew.",
        Decider::workspace);
  }

  [[nodiscard]] std::optional<CallResult> must_not_start() const {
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

  [[nodiscard]] HookObserver observer() {
    return [this](const HookReport& report) { hooks_.push_back(run_.observe(report, call_)); };
  }

  /// What no record of this call holds yet.
  CallTrace take_trace(const std::string& decided_by, Decider decider) {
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
    for (const auto* paths : {&call_.effects().reads, &call_.effects().writes}) {
      for (const ResolvedPath& path : *paths) {
        trace.paths.push_back(name_of(path));
        for (const auto& alias : path.aliases) trace.paths.push_back(name_of({path.root, alias}));
      }
    }
    return trace;
  }

  /// The call has the arguments that were shown, whatever its hooks would make of them now.
  Task<> resume_approval(Judgement& judgement) {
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

  [[nodiscard]] bool is_clients() const {
    const Tool* tool = run_.tools.find(call_.tool());
    return tool && detail::ToolDefinition::of(*tool).is_clients;
  }

  Task<std::optional<CallResult>> carry_out(Judgement& judgement) {
    if (subagents_of(run_, call_.tool())) return start_child(judgement.ruling);
    return is_clients() ? start_wait(judgement.ruling) : execute(judgement);
  }

  Task<std::optional<CallResult>> start_child(const Ruling& ruling) {
    record::Intent intent{.index = index_, .context = run_.hooks.redacted(context_)};
    if (auto refusal = plan_child(run_, call_, intent))
      co_return not_run(Outcome::error, std::move(*refusal), Decider::validation);
    intent.trace = take_trace(ruling.decided_by, ruling.decider);
    run_.session.add(std::move(intent));
    co_return co_await follow_child();
  }

  /// Gives nothing while the child waits.
  Task<std::optional<CallResult>> follow_child() {
    step_.unlock();
    std::optional<CallResult> result = co_await await_child(run_, index_, call_);
    if (result) take_up(*open_call().start, *result);
    co_return result;
  }

  /// For a call whose start may lie in an earlier run.
  void take_up(const CallStart& start, CallResult& result) {
    traced_ = true;
    context_ = start.context;
    result.decided_by = start.decided_by;
    result.decider = start.decider;
    result.duration = std::max<Duration>(std::chrono::system_clock::now() - start.since, {});
  }

  /// The host tells its client of the call when it stores the intent.
  Task<std::optional<CallResult>> start_wait(const Ruling& ruling) {
    run_.session.add(record::Intent{.index = index_,
                                    .trace = take_trace(ruling.decided_by, ruling.decider),
                                    .wait_id = random_id(20),
                                    .context = run_.hooks.redacted(context_)});
    if (!co_await run_.session.commit()) co_return must_not_start();
    run_.emit({.type = EventType::tool_result_requested, .call = &call_});
    co_return resume_wait();
  }

  /// Gives nothing while the client has not answered.
  std::optional<CallResult> resume_wait() {
    const CallStart& wait = *open_call().start;
    RunControl* host = run_.session.control;
    CallResult result{.outcome = Outcome::cancelled,
                      .text =
                          "The call was cancelled while it waited for its result, and may "
                          "have done all or part of its work."};
    take_up(wait, result);
    if (!host) return interrupted();
    if (auto given = host->client_results.extract(wait.wait_id)) {
      result.outcome = given.mapped().is_error ? Outcome::error : Outcome::ok;
      result.text = std::move(given.mapped().text);
      result.images = std::move(given.mapped().images);
    } else if (!must_not_start()) {
      return std::nullopt;
    }
    return result;
  }

  /// Gives nothing if the changes wait for an approval.
  Task<std::optional<CallResult>> execute(Judgement& judgement) {
    std::string decided_by = std::move(judgement.ruling.decided_by);
    const Decider decider = judgement.ruling.decider;
    hide_restricted_files(run_.guard, call_);
    const bool may_write = changes_workspace(call_);
    // What background commands have changed is settled first, which takes an intent on record.
    const bool has_background = run_.session.resources()->background != nullptr;
    if (CommandSupport::is_needed(run_, call_)) {
      support_ = std::make_unique<CommandSupport>(run_, step_, index_, call_);
      if (auto refusal = co_await refusal_from(support_->prepare())) co_return refusal;
    }
    if (may_write && step_.lists_changes()) {
      if (auto refusal = co_await refusal_from(open_changes(!has_background))) co_return refusal;
    }
    // After the workspace's lock, so that nobody waits for that while holding a permit.
    if (run_.session.control && may_start_processes(call_))
      process_permit_ = co_await run_.session.control->await_process_permit();
    if (open_call().question) {
      ApprovalFlow approval{run_, index_, judgement};
      if (!co_await approval.approval_holds()) co_return outdated();
    }
    if (auto result = must_not_start()) co_return *result;
    run_.session.add(record::Intent{index_, may_write, take_trace(decided_by, decider),
                                    run_.folder_rules.new_places_of(call_),
                                    changes_ && step_.is_undoable()});
    co_await run_.session.commit();
    if (auto result = must_not_start()) co_return *result;

    if (has_background && changes_) {
      co_await support_->review_earlier_changes();
      if (auto refusal = co_await refusal_from(changes_->begin())) co_return refusal;
    }
    if (may_change_seen_files(call_))
      co_await blocking([&] { files_before_ = track_before_call(call_); });
    const auto start = Clock::now();
    CallResult result = result_of(co_await run_tool(), start);
    result.decided_by = std::move(decided_by);
    result.decider = decider;
    if (!changes_ || is_abandoned()) co_return result;
    co_return co_await review_changes(judgement, std::move(result));
  }

  [[nodiscard]] CallResult result_of(ToolResult output, Clock::time_point start) const {
    CallResult result{.outcome = output.is_error ? Outcome::error : Outcome::ok,
                      .text = std::move(output.text),
                      .duration = Clock::now() - start,
                      .details = std::move(output.details),
                      .images = std::move(output.images)};
    if (output.is_error && cancelled()) {
      result.outcome = Outcome::cancelled;
      result.text = "The call was cancelled while it ran, and may have done part of its work.";
    }
    return result;
  }

  Task<ToolResult> run_tool() { return support_ ? support_->execute() : execute_call(call_); }

  Task<> open_changes(bool begins) {
    changes_ = co_await step_.open(index_, call_);
    if (!changes_) co_return;
    if (changes_->lock()->has_unjudged()) co_await judge_interrupted(run_, changes_->lock());
    const std::size_t direct = std::exchange(run_.session.resources()->direct_command, 0);
    changes_->runs_directly = direct == command_key(call_);
    set_stage(call_, changes_);
    if (begins) co_await changes_->begin();
  }

  /// Gives a result if `preparation` fails, and the call cannot run safely.
  Task<std::optional<CallResult>> refusal_from(Task<> preparation) {
    try {
      co_await std::move(preparation);
      co_return std::nullopt;
    } catch (...) {
      if (auto result = must_not_start()) co_return result;
      co_return not_run(Outcome::error, "The call did not run: " + current_exception_text(),
                        Decider::workspace);
    }
  }

  Task<std::optional<CallResult>> review_changes(Judgement& judgement, CallResult result) {
    const std::string first_decider = result.decided_by;
    auto review = std::make_unique<ChangeReview>(run_, step_, index_, judgement, hooks_, changes_);
    review->before_waiting = [this] { process_permit_.reset(); };
    const ChangeReview::Step step = co_await review->judge(result);
    if (step == ChangeReview::Step::runs_again) {
      const auto start = Clock::now() - result.duration;
      CallResult again = result_of(co_await run_tool(), start);
      again.decided_by = first_decider;
      again.decider = result.decider;
      co_return co_await review_changes(judgement, std::move(again));
    }
    context_ = judgement.context;
    if (step == ChangeReview::Step::waits) co_return co_await conclude_changes(judgement);
    rejected_ = std::move(review->rejected_paths);
    needed_approval_ = judgement.ruling.needed_approval;
    traced_ = result.decided_by == first_decider && result.outcome != Outcome::denied;
    co_return result;
  }

  /// For changes that were asked about in an earlier run.
  Task<std::optional<CallResult>> resume_changes() {
    Judgement judgement{call_};
    if (!must_not_start()) {
      ApprovalFlow approval{run_, index_, judgement};
      co_await approval.resume();
    }
    context_ = judgement.context;
    co_return co_await conclude_changes(judgement);
  }

  Task<std::optional<CallResult>> conclude_changes(Judgement& judgement) {
    Ruling& ruling = judgement.ruling;
    if (ruling.action == Action::ask && !must_not_start()) co_return std::nullopt;
    // The answer is on record before anything lands.
    co_await run_.session.commit();
    if (is_abandoned()) co_return interrupted();
    if (const auto stop = must_not_start())
      ruling = {Action::deny,
                stop->decided_by,
                "The run ended before they were approved.",
                {},
                stop->decider};
    if (may_change_seen_files(call_))
      co_await blocking([&] { files_before_ = track_before_call(call_); });
    auto review = std::make_unique<ChangeReview>(run_, step_, index_, judgement, hooks_, changes_);
    std::optional<CallResult> result = co_await review->conclude();
    if (changes_) set_stage(call_, changes_);
    rejected_ = std::move(review->rejected_paths);
    needed_approval_ = true;
    traced_ = false;
    co_return std::move(result).value_or(interrupted());
  }

  Task<> close_changes() {
    try {
      co_await changes_->finish();
      if (run_.hooks.has_hooks(Timing::after_tool)) co_await changes_->amend();
    } catch (...) {
      changes_->failure = current_exception_text();
    }
    step_.close(index_, *changes_, std::move(rejected_));
  }

  [[nodiscard]] bool is_abandoned() const {
    return run_.session.control && run_.session.control->is_abandoned;
  }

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
  bool substituted_ = false;
  bool temporary_ = false;
  bool needed_approval_ = false;
  bool traced_ = false;
};

}  // namespace

Task<bool> settle_call(RunContext& run, StepChanges& step, std::size_t index) {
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
