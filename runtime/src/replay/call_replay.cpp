#include "replay/call_replay.hpp"

#include <set>

#include <fmt/format.h>

#include "async/blocking.hpp"
#include "changes/step_changes.hpp"
#include "loop/checked_action.hpp"
#include "loop/question.hpp"
#include "permission/rule_book.hpp"

namespace tenter {
namespace {

using Action = PolicyDecision::Action;
using Stage = Comparison::Stage;

constexpr std::string_view not_valid = "its tool or its paths are no longer what they were";
constexpr std::string_view hook_failed = "a hook failed";
constexpr std::string_view never_kept = "changes that were rejected were never kept";
constexpr std::string_view no_snapshot = "the snapshots do not hold its changes";
constexpr std::string_view withheld = "[withheld, since the call holds a secret]";

PolicyDecision decision_in(const Judgement& judgement) {
  const Ruling& ruling = judgement.ruling;
  return {action_of(judgement), ruling.decided_by, ruling.reason, ruling.needed_approval};
}

/// Each hook that did more than proceed, with its verdict.
std::set<std::string> verdicts_in(std::span<const HookTrace> hooks, Timing timing) {
  std::set<std::string> verdicts;
  for (const HookTrace& hook : hooks) {
    if (hook.timing == timing && hook.verdict != "proceed")
      verdicts.insert(hook.verdict + ' ' + hook.name);
  }
  return verdicts;
}

/// Whether the rules or the mode called for an approval, which a hook may then have given.
bool came_to_ask(const PolicyDecision& decision, std::span<const HookTrace> hooks) {
  return decision.needs_approval ||
         std::ranges::count(hooks, Timing::permission_request, &HookTrace::timing) > 0;
}

bool has_verdict(std::span<const HookTrace> hooks, std::string_view verdict) {
  return std::ranges::count(hooks, verdict, &HookTrace::verdict) > 0;
}

/// Whether one of `hooks` made the decision by failing.
bool is_by_failure(const PolicyDecision& decision, std::span<const HookTrace> hooks) {
  return std::ranges::any_of(hooks, [&](const HookTrace& hook) {
    return hook.verdict == "failed" && hook.name == decision.decided_by;
  });
}

/// Then only naming the signing key can have it refused, and that depends on the sandbox.
bool is_command_in_workspace(const Invocation& call) {
  const Effects& effects = call.effects();
  return !effects.commands.empty() &&
         std::ranges::all_of(effects.reads, &ResolvedPath::inside_workspace) &&
         std::ranges::all_of(effects.writes, &ResolvedPath::inside_workspace);
}

class Stages : CallReplay {
 public:
  Stages(const CallReplay& given, ReplayedCall& out) : CallReplay{given}, out_{out} {}

  Task<> compare() {
    const std::optional<Judgement> judgement = co_await compare_call();
    if (judgement && past.started) {
      for (const PastConnection& connection : past.connections)
        co_await compare_connection(*judgement, connection);
      co_await compare_changes(*judgement, past.changes);
      for (const PastChanges& later : past.later_changes)
        co_await compare_changes(*judgement, later);
    }
    const auto failed =
        std::ranges::find_if(out_.hooks, [](const HookTrace& hook) { return !hook.error.empty(); });
    if (failed != out_.hooks.end())
      out_.obstacle = {hook_failed, fmt::format("{}: {}", failed->name, failed->error)};
  }

 private:
  [[nodiscard]] bool has_same_rules(const PolicyStamp* then) const {
    return then && then->rules == policy.stamp.rules && then->mode == mode;
  }

  /// `went_unasked`: no person was asked then. If the question is now denied although the run's
  /// mode is the same, it was then too: a subagent's or a hosted session's own mode is in no stamp.
  void settle(Comparison& comparison, bool went_unasked) const {
    PolicyDecision& was = comparison.was;
    const PolicyDecision& now = comparison.now;
    if (went_unasked && was.needs_approval && now.needs_approval && now.stops() &&
        mode_then() == mode)
      was.action = now.action;
    comparison.differs = was.action != now.action;
  }

  [[nodiscard]] std::string_view mode_then() const {
    if (past.stamp) return past.stamp->mode;
    return to_string(past.mode.value_or(PermissionMode::standard));
  }

  /// Gives the judgement if the call would still go on to do what it did.
  Task<std::optional<Judgement>> compare_call() {
    // A stand-in has no schema by which to mend the arguments, as the real tool did.
    const bool takes_final = has_stand_in && verdicts_in(past.hooks, Timing::before_tool).empty();
    const std::string_view args = takes_final ? past.args : past.request().arguments;
    recall.turn_to(past);
    Invocation call = co_await prepare(run, past.request(), args);
    Judgement judgement = co_await judge(run, std::move(call), observer_);
    ask_if_question(run, judgement);
    if (judgement.refusal == Outcome::cancelled) co_return std::nullopt;
    out_.obstacle = obstacle_in(judgement);
    if (out_.obstacle) co_return std::nullopt;

    const PolicyDecision& was = past.decision.value();
    Comparison comparison{Stage::call, was, decision_in(judgement)};
    const bool has_other_args = !comparison.now.stops() && rewrites_otherwise(judgement);
    settle(comparison, past.went_unasked);
    comparison.differs |= has_other_args;
    if (comparison.differs && !has_other_args && is_due_to_files(comparison.now))
      comparison = {Stage::call, was, was};
    if (has_other_args) out_.new_args = judgement.call.args();
    out_.substituted = judgement.substituted;
    out_.comparisons.push_back(comparison);
    if (has_other_args || comparison.now.stops()) co_return std::nullopt;
    co_return judgement;
  }

  /// Whether a call is valid, and stays in its workspace, is no matter of policy.
  [[nodiscard]] std::optional<Obstacle> obstacle_in(const Judgement& judgement) const {
    const Ruling& now = judgement.ruling;
    if (now.decider == Decider::validation) return Obstacle{not_valid, now.reason};
    if (is_command_in_workspace(judgement.call)) return std::nullopt;
    const bool left_then = past.decider == Decider::workspace;
    if (now.decider == Decider::workspace && !left_then) return Obstacle{not_valid, now.reason};
    const bool is_stopped_by_hook =
        now.decider == Decider::hook && now.action == Ruling::Action::deny;
    if (left_then && now.decider != Decider::workspace && !is_stopped_by_hook)
      return Obstacle{not_valid, past.decision.value().reason};
    return std::nullopt;
  }

  [[nodiscard]] bool rewrites_otherwise(const Judgement& judgement) const {
    const bool may_be_mended =
        has_stand_in && !judgement.rewritten && !has_verdict(past.hooks, "rewrite");
    return !may_be_mended && judgement.call.args() != arguments_of(past.args);
  }

  /// Rules and modes go by what a command would do, and so by the scripts and links that it names.
  /// If neither they nor the hooks' verdicts have changed, only those files can have. What
  /// a failure leads to is a setting of its hook, and no part of the verdict.
  [[nodiscard]] bool is_due_to_files(const PolicyDecision& now) const {
    if (is_by_failure(past.decision.value(), past.hooks) || is_by_failure(now, out_.hooks))
      return false;
    const bool both_ask =
        came_to_ask(past.decision.value(), past.hooks) && came_to_ask(now, out_.hooks);
    return has_same_rules(past.stamp) && !both_ask &&
           verdicts_in(past.hooks, Timing::before_tool) ==
               verdicts_in(out_.hooks, Timing::before_tool);
  }

  Task<> compare_connection(const Judgement& judgement, const PastConnection& connection) {
    if (!connection.decision) co_return;
    const auto& [stored, was] = connection;
    const Ruling& call = judgement.ruling;
    std::string url_allowed_by;
    if (call.decider == Decider::hook || call.decider == Decider::approver)
      url_allowed_by = call.decided_by;
    if (call.action == Ruling::Action::ask) url_allowed_by = "user";

    const Destination to{stored.host, static_cast<std::uint16_t>(stored.port)};
    const bool is_registry = stored.decided_by == "registry";
    Comparison comparison{.stage = Stage::connection, .was = *was, .host = to.text()};
    comparison.now = co_await decide_connection(run, judgement.call, to, policy.sandbox,
                                                url_allowed_by, is_registry, observer_);
    // The mode refused it, or an earlier answer had granted it.
    const bool went_unasked =
        stored.decided_by.starts_with("mode:") || stored.decided_by.starts_with("rule:");
    settle(comparison, went_unasked);
    out_.comparisons.push_back(std::move(comparison));
  }

  /// Whether there may have been any, and the policy may say something else of them.
  [[nodiscard]] bool are_in_doubt(const PastChanges& changes, const Invocation& call) const {
    const bool is_unfinished = past.outcome.value_or(Outcome::unknown) == Outcome::unknown;
    const bool may_exist = !changes.applied.empty() || changes.has_rejected || changes.is_unknown ||
                           !changes.hooks.empty() || (is_unfinished && past.may_write);
    if (!may_exist) return false;
    const bool rules_matter = changes.has_rejected || changes.decision().needs_approval ||
                              detail::RuleBook::of(run.guard).restricts_editing();
    return (rules_matter && !has_same_rules(past.later_stamp)) || !recall.recalls_changes(call);
  }

  /// Those that can be judged. It notes why any others cannot.
  Task<ChangesToJudge> kept_part_of(const PastChanges& changes) {
    if (changes.has_rejected) out_.obstacle = {never_kept};
    if (changes.has_rejected && changes.applied.empty()) co_return ChangesToJudge{};
    Author author = author_of(run.session, past.index);
    if (changes.is_background) author = {{}, changes.root_step, Author::background};
    auto found = co_await slow_blocking([&] { return kept.take(author, changes); });
    if (found && found->lost_file.empty()) co_return std::move(found->list);
    out_.obstacle = {no_snapshot, found ? found->lost_file : ""};
    co_return ChangesToJudge{};
  }

  Task<> compare_changes(const Judgement& judgement, const PastChanges& changes) {
    recall.turn_to(past, &changes);
    if (!are_in_doubt(changes, judgement.call)) co_return;
    ChangesToJudge list = co_await kept_part_of(changes);
    if (list.changes.empty()) co_return;
    list.approved_question = judgement.hooks_question;
    list.heeds_rules = !has_same_rules(past.later_stamp);
    list.is_background = changes.is_background;
    if (!changes.is_background)
      list.started = past.started.value().time_since_epoch() / std::chrono::nanoseconds{1};

    Comparison comparison{Stage::changes, changes.decision()};
    comparison.now = co_await decide_changes(run, judgement.call, std::move(list), observer_);
    // A question may have been about the part that was rejected.
    const bool may_be_for_rest = changes.has_rejected && comparison.now.action == Action::allow;
    comparison.differs = comparison.was.action != comparison.now.action && !may_be_for_rest;
    out_.comparisons.push_back(std::move(comparison));
  }

  ReplayedCall& out_;
  const HookObserver observer_ = [this](const HookReport& report) {
    out_.hooks.push_back(run.session.root().resources()->trace_of(report));
  };
};

/// A secret that the stored session knew, such as a key in its environment, may be unknown now.
/// Then no text that could quote the arguments is shown.
void hide_secrets(const HookManager& hooks, const PastCall& past, ReplayedCall& out) {
  const auto is_known = [&](std::string_view exact, std::string_view shown) {
    return exact == shown || hooks.redacted_args(arguments_of(exact)) == arguments_of(shown);
  };
  const bool knows_all = is_known(past.args, past.shown_args) &&
                         is_known(past.request().arguments, past.reply->shown_args(past.index));
  const auto hide = [&](std::string& text) {
    if (!text.empty()) text = knows_all ? hooks.redacted(text) : std::string{withheld};
  };
  for (Comparison& comparison : out.comparisons) {
    for (PolicyDecision* decision : {&comparison.was, &comparison.now}) {
      hide(decision->reason);
      if (decision->decided_by.starts_with("rule:")) hide(decision->decided_by);
    }
  }
  for (HookTrace& hook : out.hooks) {
    for (std::string* text : {&hook.error, &hook.notice, &hook.reason}) hide(*text);
  }
  if (out.obstacle) hide(out.obstacle->detail);
  if (out.new_args) out.new_args = knows_all ? hooks.redacted_args(*out.new_args) : json::object{};
}

}  // namespace

Task<> replay_call(CallReplay given, ReplayedCall& out) {
  Stages stages{given, out};
  co_await stages.compare();
  hide_secrets(given.run.hooks, given.past, out);
}

}  // namespace tenter
