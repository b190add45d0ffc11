#include "async/blocking.hpp"
#include "async/clock.hpp"
#include "core/calls.hpp"
#include "core/reading_commands.hpp"
#include "core/standard_names.hpp"
#include "files/change_tracking.hpp"
#include "loop/approval_flow.hpp"
#include "loop/call_path.hpp"
#include "loop/change_review.hpp"
#include "loop/fetch_call.hpp"
#include "loop/landed_changes.hpp"
#include "permission/rule_book.hpp"
#include "run/run_spans.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

using Action = Ruling::Action;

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

}  // namespace

Task<std::optional<CallResult>> CallPath::execute(Judgement& judgement) {
  std::string decided_by = std::move(judgement.ruling.decided_by);
  const Decider decider = judgement.ruling.decider;
  hide_restricted_files(run_.guard, call_);
  const bool may_write = changes_workspace(call_) && !reads_without_lock(call_);
  if (CommandSupport::is_needed(run_, call_)) {
    support_ = std::make_unique<CommandSupport>(run_, step_, index_, call_);
    if (auto refusal = co_await refusal_from(support_->prepare())) co_return refusal;
  }
  if (may_write && step_.lists_changes()) {
    if (auto refusal = co_await refusal_from(open_changes())) co_return refusal;
  }
  // After the workspace's lock, so that nobody waits for that while holding a permit.
  if (run_.session.control && may_start_processes(call_))
    process_permit_ = co_await run_.session.control->await_process_permit();
  if (open_call().question) {
    ApprovalFlow approval{run_, index_, judgement};
    if (!co_await approval.approval_holds()) co_return outdated();
  }
  if (auto result = must_not_start()) co_return *result;
  run_.session.add(record::Intent{.index = index_,
                                  .may_write = may_write,
                                  .trace = take_trace(decided_by, decider),
                                  .places = run_.folder_rules.new_places_of(call_),
                                  .is_tracked = changes_ && step_.is_undoable(),
                                  .began = call_span_began(run_, index_)});
  co_await run_.session.commit();
  if (auto result = must_not_start()) co_return *result;

  if (awaits_background_) {
    if (auto refusal = co_await refusal_from(begin_after_background())) co_return refusal;
  }
  if (may_change_seen_files(call_))
    co_await blocking([&] { files_before_ = track_before_call(call_); });
  const auto start = Clock::now();
  CallResult result = result_of(co_await run_tool(decider, decided_by), start);
  result.decided_by = std::move(decided_by);
  result.decider = decider;
  if (!changes_ || is_abandoned()) co_return result;
  co_return co_await review_changes(judgement, std::move(result));
}

CallResult CallPath::result_of(ToolResult output, Clock::time_point start) const {
  CallResult result{.outcome = output.is_error ? Outcome::error : Outcome::ok,
                    .text = std::move(output.text),
                    .duration = Clock::now() - start,
                    .details = std::move(output.details),
                    .images = std::move(output.images)};
  if (output.is_error && cancelled()) {
    result.outcome = Outcome::cancelled;
    if (!result.details.truncated)  // Otherwise it has a command's output so far.
      result.text = "The call was cancelled while it ran, and may have done part of its work.";
    result.images.clear();
  }
  return result;
}

Task<ToolResult> CallPath::run_tool(Decider decider, const std::string& decided_by) {
  if (only_fetches(call_)) return execute_fetch(run_, index_, call_, decider, decided_by);
  return support_ ? support_->execute() : execute_call(call_);
}

Task<> CallPath::open_changes() {
  changes_ = co_await step_.open(index_, call_);
  if (!changes_) co_return;
  if (changes_->lock()->has_unjudged()) co_await judge_interrupted(run_, changes_->lock());
  const std::size_t direct = std::exchange(run_.session.resources()->direct_command, 0);
  changes_->runs_directly = direct == command_key(call_);
  set_stage(call_, changes_);
  // Only now, since a sibling may have started one while this call waited for the lock.
  awaits_background_ = run_.session.background() != nullptr;
  if (!awaits_background_) co_await changes_->begin();
}

/// This may put a question, which takes an intent on record.
Task<> CallPath::begin_after_background() {
  if (!support_) support_ = std::make_unique<CommandSupport>(run_, step_, index_, call_);
  co_await support_->review_earlier_changes();
  co_await changes_->begin();
}

Task<std::optional<CallResult>> CallPath::refusal_from(Task<> preparation) {
  try {
    co_await std::move(preparation);
    co_return std::nullopt;
  } catch (...) {
    if (auto result = must_not_start()) co_return result;
    co_return not_run(Outcome::error, "The call did not run: " + current_exception_text(),
                      Decider::workspace);
  }
}

Task<std::optional<CallResult>> CallPath::review_changes(Judgement& judgement, CallResult result) {
  const std::string first_decider = result.decided_by;
  auto review = std::make_unique<ChangeReview>(run_, step_, index_, judgement, hooks_, changes_);
  review->before_waiting = [this] { process_permit_.reset(); };
  const ChangeReview::Step step = co_await review->judge(result);
  if (step == ChangeReview::Step::runs_again) {
    const auto start = Clock::now() - result.duration;
    CallResult again = result_of(co_await run_tool(result.decider, first_decider), start);
    again.decided_by = first_decider;
    again.decider = result.decider;
    co_return co_await review_changes(judgement, std::move(again));
  }
  context_ = judgement.context;
  if (step == ChangeReview::Step::waits) co_return co_await conclude_changes(judgement);
  if (files_before_ && !files_before_->empty() && changes_ && changes_->is_list_exact)
    co_await blocking(
        [&] { track_others_changes(call_, *files_before_, changes_->landed_files()); });
  rejected_ = std::move(review->rejected_paths);
  needed_approval_ = judgement.ruling.needed_approval;
  traced_ = result.decided_by == first_decider && result.outcome != Outcome::denied;
  co_return result;
}

Task<std::optional<CallResult>> CallPath::resume_changes() {
  Judgement judgement{call_};
  if (!must_not_start()) {
    ApprovalFlow approval{run_, index_, judgement};
    co_await approval.resume();
  }
  context_ = judgement.context;
  co_return co_await conclude_changes(judgement);
}

Task<std::optional<CallResult>> CallPath::conclude_changes(Judgement& judgement) {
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

Task<> CallPath::close_changes() {
  try {
    co_await changes_->finish();
    if (run_.hooks.has_deciding_hooks(Timing::after_tool)) co_await changes_->amend();
  } catch (...) {
    changes_->failure = current_exception_text();
  }
  step_.close(index_, *changes_, std::move(rejected_));
}

}  // namespace tenter
