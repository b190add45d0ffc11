#include "loop/change_review.hpp"

#include <ranges>

#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>
#include <tenter/runtime/redacted_diff.hpp>
#include <tenter/shell/paths.hpp>

#include "async/blocking.hpp"
#include "async/uncancellable.hpp"
#include "changes/description.hpp"
#include "changes/held_result.hpp"
#include "core/calls.hpp"
#include "log/log.hpp"
#include "loop/approval_flow.hpp"
#include "loop/change_judges.hpp"
#include "permission/unasked.hpp"
#include "snapshots/git_paths.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

using Action = Ruling::Action;

constexpr std::size_t max_copied_on_loop = 1'000;
constexpr std::size_t max_listed_on_loop = 100;

/// Then it has done nothing but to the database, and can run again.
bool only_runs_sqlite(const shell::Analysis& analysis) {
  return analysis.complete && analysis.commands.size() == 1 &&
         analysis.commands.front().program == "sqlite3" &&
         std::ranges::none_of(analysis.files, &shell::FileUse::by_redirect);
}

/// After another command, which may have made the edit that it is meant to test.
bool asks_a_server(const shell::Analysis& analysis) {
  return std::ranges::any_of(analysis.commands | std::views::drop(1),
                             [](const shell::Command& command) {
                               return shell::one_of(command.program, "curl|wget|http");
                             });
}

}  // namespace

void add_note(CallResult& result, std::string_view note) {
  const std::size_t before = result.text.size();
  append_line(result.text, fmt::format("[{}]", note));
  result.details.note += result.text.substr(before);
}

Task<ChangeReview::Step> ChangeReview::judge(CallResult& result) {
  std::string failure;
  try {
    pending_ = co_await changes_->collect();
    if (!pending_) co_return Step::done;
    // Only a scan's list has to look for its old versions in the store.
    if (pending_->has_landed() || pending_->all().size() > max_listed_on_loop) {
      visible_ = co_await slow_blocking([&] { return pending_->visible(); });
    } else {
      visible_ = pending_->visible();
    }
    co_await reject_by_rules();
    ApplyDecision decision = co_await consult_hooks();
    append_line(judgement_.context, decision.context);
    for (Rejection& rejection : decision.rejections)
      add_rejection(std::move(rejection), Decider::hook);
    if (decision.action == Verdict::Action::skip) {
      Ruling ruling{Action::deny, decision.decided_by, decision.text, {}, Decider::hook};
      co_await reject_all(result, std::move(ruling), Outcome::skipped);
      co_return Step::done;
    }
    const bool asks = decision.action == Verdict::Action::ask;
    const bool may_run_again = !asks && rejected_.empty() && changes_->used_overlay();
    const bool runs_again = may_run_again && co_await prepare_direct_run(result);
    if (runs_again) {
      changes_->runs_directly = true;
      co_await changes_->discard();
      co_return Step::runs_again;
    }
    if (co_await settle_rejections() && asks) co_return co_await ask(result, std::move(decision));
    co_await apply(result);
    co_return Step::done;
  } catch (...) {
    failure = current_exception_text();
  }
  co_await fail(result, std::move(failure));
  co_return Step::done;
}

Task<std::optional<CallResult>> ChangeReview::conclude() {
  CallResult result;
  std::string failure;
  try {
    changes_ = co_await uncancellable(step_.open(index_, judgement_.call));
    if (!changes_) co_return std::nullopt;
    co_await slow_blocking([&] {
      auto held = PendingChanges::take_held(changes_->lock(), changes_->author());
      if (!held) return;
      pending_ = std::move(held->first);
      visible_ = pending_->visible();
      HeldResult kept = decode_held(held->second);
      result = std::move(kept.result);
      reasons_ = std::move(kept.reasons);
      rejected_paths = std::move(kept.rejected);
    });
    if (!pending_) co_return std::nullopt;
    const Ruling& answer = judgement_.ruling;
    result.decided_by = answer.decided_by;
    result.decider = answer.decider;
    if (answer.action != Action::allow) {
      const bool is_denial = answer.decider == Decider::approver;
      co_await reject_all(result, answer, is_denial ? Outcome::denied : Outcome::cancelled);
      co_return result;
    }
    co_await reject_by_rules();  // They may be new.
    co_await settle_rejections();
    co_await apply(result);
    co_return result;
  } catch (...) {
    failure = current_exception_text();
  }
  co_await fail(result, std::move(failure));
  co_return result;
}

Task<> ChangeReview::reject_by_rules() {
  for (Rejection& rejection :
       co_await rejections_by_rules(run_.guard, judgement_.call, visible_, changes_->started()))
    add_rejection(std::move(rejection), Decider::rule);
}

Task<ApplyDecision> ChangeReview::consult_hooks() {
  if (!run_.hooks.has_hooks(Timing::before_apply)) co_return ApplyDecision{};
  std::vector<Change> changes;
  if (visible_.size() > max_copied_on_loop) {
    changes = co_await slow_blocking([this] { return remaining(); });
  } else {
    changes = remaining();
  }
  if (changes.empty()) co_return ApplyDecision{};
  co_return co_await run_.hooks.execute_before_apply(
      apply_context(judgement_, std::move(changes), changes_->started(), changes_->lock()->store(),
                    run_.session.root().id()),
      observer());
}

Task<bool> ChangeReview::prepare_direct_run(const CallResult& result) {
  if (result.outcome == Outcome::cancelled || result.details.timed_out) co_return false;
  const OverlayChanges& found = pending_->found();
  // An overlay refuses to copy up a file of another user or group, and a local `git clone` notices
  // that a file which it links to was copied up.
  const bool has_met_overlay =
      (shell::holds(result.text, "alue too large for defined data type") ||
       shell::holds(result.text, "fatal: hardlink different from source")) &&
      !judgement_.call.parsed_command().only_reads();
  const bool is_needed = has_met_overlay || !found.live_databases.empty();
  if (!is_needed && found.hard_links.empty()) co_return false;
  if (only_runs_sqlite(judgement_.call.parsed_command())) co_return true;
  // A background command could have served it, and holds files in `/tmp`.
  if (judgement_.call.effects().isolated && !has_connected(judgement_.call) &&
      !run_.session.background()) {
    if (co_await slow_blocking([this] { return changes_->restore_temp_folder(); })) co_return true;
  }
  // It may have done something elsewhere, so only the model can choose to repeat it.
  if (is_needed) run_.session.resources()->direct_command = command_key(judgement_.call);
  co_return false;
}

void ChangeReview::add_rejection(Rejection rejection, Decider decider) {
  const PathSet paths{rejection.paths.begin(), rejection.paths.end()};
  std::vector<Change> changes;
  for (const Change& change : visible_) {
    if (paths.contains(change.path()) && rejected_.insert(change.path()).second)
      changes.push_back(change);
  }
  if (changes.empty()) return;
  append_line(reasons_, fmt::format("Not applied: {}. {}", listed(changes), rejection.reason));
  if (rejecter_.decided_by.empty())
    rejecter_ = {Action::deny, std::move(rejection.by), {}, {}, decider};
}

std::vector<Change> ChangeReview::remaining() const {
  std::vector<Change> changes;
  std::ranges::copy_if(visible_, std::back_inserter(changes),
                       [&](const Change& change) { return !rejected_.contains(change.path()); });
  return changes;
}

bool ChangeReview::has_remaining() const {
  return std::ranges::any_of(
      visible_, [&](const Change& change) { return !rejected_.contains(change.path()); });
}

Task<bool> ChangeReview::settle_rejections() {
  if (visible_.empty()) co_return false;
  const bool was_judged = !rejected_.empty();
  for (Rejection& conflict : co_await slow_blocking([&] { return pending_->conflicts(); }))
    add_rejection(std::move(conflict), Decider::workspace);
  if (rejected_.empty()) co_return true;

  PathSet widened = rejected_;
  Rejection moves{{}, "It was moved to a path that was rejected."};
  moves.paths = co_await slow_blocking([&] { return pending_->widen(widened); });
  add_rejection(std::move(moves), Decider::none);
  const auto is_left_out = [&](const Change& change) { return widened.contains(change.path()); };
  const bool may_be_committed =
      was_judged || std::ranges::any_of(visible_, [&](const Change& change) {
        return is_left_out(change) && !change.ignored();
      });
  const bool changes_git = std::ranges::any_of(visible_, [](const Change& change) {
    return is_git_path(change.path()) && change.generated_folder().empty();
  });
  const bool takes_all = may_be_committed && changes_git;
  Rejection rest{{},
                 takes_all ? "The call also changed a git repository, which might hold what was "
                             "rejected. Run the git commands in a call of their own."
                           : "It depends on a change that was rejected."};
  for (const Change& change : visible_) {
    if (takes_all || is_left_out(change)) rest.paths.push_back(change.path());
  }
  add_rejection(std::move(rest), Decider::none);
  rejected_.merge(widened);
  co_return has_remaining();
}

Task<ChangeReview::Step> ChangeReview::ask(CallResult& result, ApplyDecision decision) {
  Ruling ruling{Action::ask, decision.decided_by, decision.text, {}, Decider::hook, true};
  ApprovalFlow approval{run_, index_, judgement_};
  const bool can_ask = run_.guard.mode() != PermissionMode::dont_ask &&
                       !is_cancelled(co_await asio::this_coro::cancellation_state);
  Decision answer;
  if (can_ask) answer = co_await run_.hooks.execute_permission_request(judgement_.call, observer());
  append_line(judgement_.context, answer.context);
  judgement_.ruling.needed_approval = true;
  // The call has run, so an allowance for other arguments is none.
  if (answer.action == Verdict::Action::allow && !answer.rewritten) {
    result.decided_by = answer.decided_by;
    result.decider = Decider::hook;
    co_await apply(result);
    co_return Step::done;
  }
  if (answer.skipped()) {
    ruling = {Action::deny, answer.decided_by, answer.text, {}, Decider::hook, true};
  } else if (!can_ask || !run_.has_anybody_to_ask()) {
    deny_unasked(ruling);
  }
  if (ruling.action == Action::deny) {
    co_await reject_all(result, std::move(ruling), Outcome::denied);
    co_return Step::done;
  }

  list_rejected();
  const std::string diff = co_await slow_blocking([&] {
    std::string patch = redacted_patch(patch_for_approval(remaining(), ruling.reason), run_.hooks);
    pending_->hold(rejected_, encode_held({result, reasons_, rejected_paths}));
    return patch;
  });
  co_await changes_->discard();
  pending_.reset();
  step_.close(index_, *changes_, {});
  changes_.reset();
  step_.unlock();
  before_waiting();
  judgement_.ruling = std::move(ruling);
  co_await approval.ask_about_changes(hooks_, diff);
  co_return Step::waits;
}

Task<> ChangeReview::apply(CallResult& result) {
  if (!rejected_.empty() && !has_remaining()) {
    const bool is_conflict = rejecter_.decider == Decider::workspace;
    Outcome outcome = rejecter_.decider == Decider::rule ? Outcome::denied : Outcome::skipped;
    if (is_conflict) outcome = Outcome::error;
    co_return co_await reject_all(result, rejecter_, outcome);
  }
  const std::vector<std::string> unlinked = pending_->found().hard_links;
  co_await changes_->apply(*pending_, rejected_);
  list_rejected();
  if (!reasons_.empty()) add_note(result, reasons_ + "\nThe call's other changes were applied.");
  if (run_.session.background() && !pending_->has_landed() && !visible_.empty() &&
      asks_a_server(judgement_.call.parsed_command()))
    add_note(result, "Background commands see this call's changes only now that it has ended.");
  if (!unlinked.empty())
    add_note(result,
             fmt::format("The other hard links to {} keep the old content.", unlinked.front()));
  report_warnings(result);
}

Task<> ChangeReview::reject_all(CallResult& result, Ruling ruling, Outcome outcome) {
  Rejection rest{ruling.decided_by, ruling.reason};
  for (const Change& change : visible_) rest.paths.push_back(change.path());
  add_rejection(std::move(rest), ruling.decider);
  for (const FileChange& change : pending_->all()) rejected_.insert(change.path);
  co_await changes_->apply(*pending_, rejected_);
  list_rejected();
  mark_unapplied(result,
                 fmt::format("{}None of this call's changes were applied.\n{}",
                             outcome == Outcome::denied ? "Permission denied. " : "", reasons_));
  if (result.outcome != Outcome::cancelled) result.outcome = outcome;
  result.decided_by = std::move(ruling.decided_by);
  result.decider = ruling.decider;
  report_warnings(result);
}

Task<> ChangeReview::fail(CallResult& result, std::string why) {
  log_warning("the changes of step {} could not be applied: {}", run_.session.step(),
              printable_line(why));
  const bool has_landed = pending_ && pending_->has_landed();
  if (changes_) {
    if (has_landed) changes_->failure = why;
    co_await changes_->discard();
  }
  if (has_landed) co_return add_note(result, "Its changes could not be checked: " + why);
  mark_unapplied(
      result,
      fmt::format("None of this call's changes were applied, because of an error: {}", why));
  result.outcome = Outcome::error;
}

void ChangeReview::mark_unapplied(CallResult& result, std::string_view why) const {
  // A file tool's own text would say that it has written.
  const bool has_output = judgement_.call.effects().writes.empty() && !result.text.empty() &&
                          result.text != result.details.note;
  result.text =
      has_output ? fmt::format("{}\nIts output was:\n{}", why, result.text) : std::string{why};
  if (!has_output) result.details.note.clear();
}

void ChangeReview::list_rejected() {
  for (const Change& change : visible_) {
    if (rejected_.contains(change.path()) && !is_git_bookkeeping(change.path()))
      rejected_paths.push_back(change.path());
  }
}

void ChangeReview::report_warnings(CallResult& result) {
  constexpr std::size_t max_warnings = 10;
  const std::vector<std::string>& warnings = pending_->warnings;
  for (const std::string& warning :
       std::span{warnings}.last(std::min(warnings.size(), max_warnings))) {
    log_warning("{}", printable_line(warning));
    add_note(result, warning);
  }
  if (warnings.size() > max_warnings)
    add_note(result, fmt::format("There are {} more such files.", warnings.size() - max_warnings));
}

HookObserver ChangeReview::observer() {
  return
      [this](const HookReport& report) { hooks_.push_back(run_.observe(report, judgement_.call)); };
}

std::size_t command_key(const Invocation& call) {
  return std::hash<std::string_view>{}(call.string_arg("command"));
}

}  // namespace tenter
