#include <fmt/format.h>

#include <tenter/io/strings.hpp>

#include "chain/chains.hpp"
#include "chain/runner.hpp"
#include "core/calls.hpp"

namespace tenter {
namespace {

using Action = Verdict::Action;

}  // namespace

/// Every hook once, in order; then, after a rewrite, the guards that came before it once more.
class BeforeChain {
 public:
  using Context = BeforeToolContext;
  using Answer = Verdict;
  using Result = Decision;
  static constexpr bool survives_cancellation = false;

  BeforeChain(const detail::HookRegistry& registry, Timing timing, Invocation call)
      : hooks_{registry.hooks_of(timing)}, context_{std::move(call)} {}

  /// For arguments that a person has approved, which no hook may change.
  BeforeChain(const detail::HookRegistry& registry, Invocation approved)
      : hooks_{registry.for_approved_calls}, context_{std::move(approved)} {
    is_approved_ = is_repeat_ = true;
  }

  /// For a shadow hook, which is alone in `registry`.
  BeforeChain(const detail::HookRegistry& registry, Timing timing, Invocation call, bool is_repeat)
      : BeforeChain{registry, timing, std::move(call)} {
    is_shadow_ = true;
    is_repeat_ = is_repeat;
  }

  /// Goes straight to the second pass, for all guards, on top of a decision to rewrite.
  BeforeChain(const detail::HookRegistry& registry, Decision decided)
      : BeforeChain{registry, Timing::before_tool, decided.rewritten.value()} {
    position_ = before_last_rewrite_ = hooks_.size();
    decision_ = std::move(decided);
    only_objections_ = true;
  }

  /// Null also while a rewrite waits for `apply_rewrite`.
  RegisteredHook* next() {
    if (decision_.skipped() || rewrite_) return nullptr;
    while (position_ < hooks_.size() + before_last_rewrite_) {
      rechecking_ = position_ >= hooks_.size();
      RegisteredHook* hook = hooks_[rechecking_ ? position_ - hooks_.size() : position_];
      ++position_;
      if (rechecking_ && !hook->options().guard) continue;
      context_.is_repeat_ = rechecking_ || is_repeat_;
      if (hook->definition->selects(context_)) return hook;
    }
    return nullptr;
  }

  [[nodiscard]] const Context& context() const { return context_; }
  /// A rewrite ends the runner, so the call itself is still the same.
  void refresh(Context& copy) const { copy.is_repeat_ = context_.is_repeat_; }
  std::vector<HookFailure>& failures() { return decision_.failures; }

  std::string_view accept(RegisteredHook& hook, const Verdict& verdict) {
    const bool says_nothing =
        verdict.action() == Action::proceed && !verdict.args() && !remarks_of(verdict);
    return says_nothing ? name_of(Action::proceed) : weigh(hook, verdict);
  }

  void apply(const RegisteredHook& hook, OnFailure mode) {
    if (mode == OnFailure::block) {
      decide(Action::skip, hook.name(),
             fmt::format("The call did not run, because the hook \"{}\" that checks it failed. Try "
                         "another way, or tell the user.",
                         hook.name()));
    } else if (mode == OnFailure::ask && decision_.action < Action::ask) {
      decide(Action::ask, hook.name(),
             fmt::format("The hook \"{}\" that checks this call failed.", hook.name()));
    }
  }

  [[nodiscard]] bool has_rewrite() const { return rewrite_ && !is_shadow_; }

  Task<> apply_rewrite() {
    json::object args = std::exchange(rewrite_, std::nullopt).value();
    context_ = Context{co_await rewrite_call(context_, std::move(args))};
    decision_.rewritten = context_;
    if (const std::string& problem = problem_with(context_); !problem.empty()) {
      const std::string& hook = hooks_[before_last_rewrite_]->name();
      decide(Action::skip, hook,
             fmt::format("The hook \"{}\" rewrote the arguments, and then: {}", hook, problem));
      decision_.outcome = Outcome::error;
    }
  }

  Decision take_result(bool cancelled) {
    if (cancelled) {
      decide(Action::skip, {}, "The call was cancelled before it started.");
      decision_.outcome = Outcome::cancelled;
    }
    return std::move(decision_);
  }

 private:
  std::string_view weigh(RegisteredHook& hook, const Verdict& verdict) {
    Action action = verdict.action();
    if (const detail::Remarks* remarks = remarks_of(verdict)) {
      // A guard that is consulted twice says the same twice.
      if (!rechecking_ || decision_.context.find(remarks->context) == std::string::npos)
        append_line(decision_.context, remarks->context);
      if (remarks->halt && (action != Action::skip || verdict.substitutes())) {
        ++hook.skips;
        decide(Action::skip, hook.name(),
               "The call did not run, because a hook ended the run. " + *remarks->halt);
        return "halt";
      }
    }
    const bool rewrites = !is_approved_ && action != Action::skip && verdict.args() &&
                          *verdict.args() != context_.args();
    // A guard that has a second look at approved arguments can object, and no more.
    if (only_objections_ && action == Action::allow) action = Action::proceed;
    // An allowance is for the arguments that its hook had in mind, and for no others.
    if (rewrites && rechecking_ && action == Action::allow) action = Action::proceed;
    if (rewrites && !rechecking_) {
      if (decision_.action == Action::allow) decide(Action::proceed, {}, {});
      rewrite_ = verdict.args();
      before_last_rewrite_ = position_ - 1;
    }
    if (action == Action::skip) ++hook.skips;
    if (action > decision_.action) decide(action, hook.name(), verdict.text());
    decision_.substituted = verdict.substitutes();
    decision_.temporary = verdict.is_temporary();
    if (verdict.substitutes()) return "substitute";
    return rewrite_ && action == Action::proceed ? "rewrite" : name_of(action);
  }

  void decide(Action action, std::string_view hook, std::string_view text) {
    decision_.action = action;
    decision_.decided_by = hook;
    decision_.text = text;
  }

  std::span<RegisteredHook* const> hooks_;
  Context context_;
  Decision decision_;
  std::optional<json::object> rewrite_;
  /// Counts on past the last hook, through the second pass.
  std::size_t position_ = 0;
  std::size_t before_last_rewrite_ = 0;
  bool rechecking_ = false;
  bool only_objections_ = false;
  bool is_approved_ = false;
  bool is_repeat_ = false;
  bool is_shadow_ = false;
};

Task<Decision> run_before_chain(Registry registry, Invocation call, HookObserver observer) {
  return HookRunner::run<BeforeChain>(std::move(registry), std::move(observer), Timing::before_tool,
                                      std::move(call));
}

Task<Decision> run_approved_chain(Registry registry, Invocation call, HookObserver observer) {
  return HookRunner::run<BeforeChain>(std::move(registry), std::move(observer), std::move(call));
}

Task<Decision> run_shadow_chain(Registry registry, Timing timing, Invocation call, bool is_repeat,
                                HookObserver observer) {
  return HookRunner::run<BeforeChain>(std::move(registry), std::move(observer), timing,
                                      std::move(call), is_repeat);
}

Task<Decision> run_permission_chain(Registry registry, Invocation call, HookObserver observer) {
  Decision decision =
      co_await HookRunner::run<BeforeChain>(registry, observer, Timing::permission_request, call);
  if (!decision.rewritten || decision.skipped()) co_return decision;
  co_return co_await HookRunner::run<BeforeChain>(registry, observer, std::move(decision));
}

}  // namespace tenter
