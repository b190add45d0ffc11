#include "replay/guard_recall.hpp"

#include <ranges>

#include "core/hook_definition.hpp"

namespace tenter {
namespace {

constexpr std::string_view same_as_then = "Its settings are unchanged, and it said so at the time.";

template <class Answer>
void require_answer(const Answer& answer) {
  if (!answer.failures.empty()) throw std::runtime_error{answer.failures.front().error};
}

/// Nothing for one that failed, or was cancelled.
std::optional<Verdict> verdict_in(const HookTrace& trace, std::string reason) {
  if (trace.verdict == "proceed") return Verdict::proceed();
  if (trace.verdict == "ask") return Verdict::ask(std::move(reason));
  if (trace.verdict == "skip") return Verdict::skip(std::move(reason));
  return std::nullopt;
}

}  // namespace

struct GuardRecall::Subject {
  PolicyStamp stamp;
  const PastCall* call = nullptr;
  const PastChanges* changes = nullptr;

  [[nodiscard]] bool has_unchanged(const ReplayHook& hook) const {
    const PolicyStamp* then = changes ? call->later_stamp : call->stamp;
    return hook.settings && then && then->*hook.settings == stamp.*hook.settings;
  }

  /// A guard saw the arguments as they were requested and, after a rewrite, the final ones.
  [[nodiscard]] std::optional<Verdict> verdict_of(const NamedHook& guard,
                                                  const BeforeToolContext& now) const {
    if (changes || !has_unchanged(guard.given)) return std::nullopt;
    if (now.is_repeat() && now.args() != arguments_of(call->args)) return std::nullopt;
    const HookTrace* found = nullptr;
    for (const HookTrace& trace : call->hooks) {
      const bool is_its = trace.name == guard.name && trace.timing == Timing::before_tool;
      if (is_its && (!found || now.is_repeat())) found = &trace;
    }
    if (!found) return std::nullopt;
    const PolicyDecision& was = call->decision.value();
    const bool has_reason = was.decided_by == guard.name && !was.reason.empty();
    return verdict_in(*found, has_reason ? was.reason : std::string{same_as_then});
  }
};

GuardRecall::GuardRecall(const ReplayPolicy& policy)
    : subject_{std::make_shared<Subject>(policy.stamp)} {
  // A hook's name depends on the earlier ones, those that are left out here too.
  HookManager all;
  for (const ReplayHook& given : policy.hooks) {
    const Hook& hook = given.hook;
    all.register_hook(hook);
    const NamedHook guard{given, all.stats().back().name};
    if (hook.options().shadow || detail::HookDefinition::of(hook)->scope.is_async) continue;
    if (hook.timing() == Timing::before_apply) reviewers_.push_back(guard);
    if (!given.settings) {
      hooks_.register_hook(hook);
      continue;
    }
    HookManager alone;
    alone.register_hook(hook);
    const auto stand_in = [subject = subject_, guard, alone](const auto& call) {
      return judge(subject, guard, alone, call);
    };
    hooks_.register_hook(hook.timing() == Timing::before_apply
                             ? before_apply(hook.name(), stand_in, hook.options())
                             : before_tool(hook.name(), stand_in, hook.options()));
  }
}

void GuardRecall::turn_to(const PastCall& call, const PastChanges* changes) {
  subject_->call = &call;
  subject_->changes = changes;
}

bool GuardRecall::recalls_changes(const Invocation& call) const {
  const auto is_recalled = [&](const NamedHook& hook) {
    return subject_->has_unchanged(hook.given);
  };
  const auto stands = [&](const HookTrace& trace) {
    const auto hook = std::ranges::find(reviewers_, trace.name, &NamedHook::name);
    return trace.verdict == "proceed" || (hook != reviewers_.end() && is_recalled(*hook));
  };
  const auto has_nothing_new = [&](const NamedHook& hook) {
    return is_recalled(hook) || !detail::HookDefinition::of(hook.given.hook)->selects(call);
  };
  const PastChanges& changes = *subject_->changes;
  if (changes.decision().needs_approval && hooks_.has_hooks(Timing::permission_request))
    return false;
  return std::ranges::all_of(reviewers_, has_nothing_new) &&
         std::ranges::all_of(changes.hooks, stands);
}

Task<Verdict> GuardRecall::judge(std::shared_ptr<const Subject> subject, NamedHook guard,
                                 HookManager alone, BeforeToolContext call) {
  if (std::optional<Verdict> verdict = subject->verdict_of(guard, call)) co_return *verdict;
  const Decision decision = co_await alone.execute_before_tool(call);
  require_answer(decision);
  if (decision.skipped()) co_return Verdict::skip(decision.text);
  co_return decision.action == Verdict::Action::ask ? Verdict::ask(decision.text) : Verdict{};
}

Task<Verdict> GuardRecall::judge(std::shared_ptr<const Subject> subject, NamedHook guard,
                                 HookManager alone, ApplyContext call) {
  if (subject->has_unchanged(guard.given)) {
    // What it rejected is not among the changes that were kept.
    const bool asked = std::ranges::any_of(subject->changes->hooks, [&](const HookTrace& trace) {
      return trace.name == guard.name && trace.verdict == "ask";
    });
    co_return asked ? Verdict::ask(std::string{same_as_then}) : Verdict{};
  }
  const ApplyDecision decision = co_await alone.execute_before_apply(call);
  require_answer(decision);
  if (decision.action == Verdict::Action::skip) co_return Verdict::skip(decision.text);
  Verdict verdict;
  if (decision.action == Verdict::Action::ask) verdict = Verdict::ask(decision.text);
  if (decision.rejections.empty()) co_return verdict;
  co_return verdict.and_reject(decision.rejections[0].paths, decision.rejections[0].reason);
}

}  // namespace tenter
