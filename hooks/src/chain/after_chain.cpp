#include <fmt/format.h>

#include "chain/chains.hpp"
#include "chain/runner.hpp"

namespace tenter {

/// Every hook once, in order, whatever the earlier ones did.
class AfterChain {
 public:
  using Context = AfterToolContext;
  using Answer = Amendment;
  static constexpr bool survives_cancellation = true;

  AfterChain(std::span<RegisteredHook* const> hooks, Context context)
      : ahead_{hooks}, context_{std::move(context)} {}

  RegisteredHook* next() {
    const bool ran_to_its_end = context_.result_->ran && (context_.outcome() == Outcome::ok ||
                                                          context_.outcome() == Outcome::error);
    while (!ahead_.empty()) {
      RegisteredHook* hook = ahead_.front();
      ahead_ = ahead_.subspan(1);
      if (!ran_to_its_end && !hook->options().every_call) continue;
      if (hook->definition->matcher.matches(context_.tool())) return hook;
    }
    return nullptr;
  }

  [[nodiscard]] const Context& context() const { return context_; }

  std::string_view accept(const RegisteredHook& /*hook*/, const Amendment& amendment) {
    if (amendment.action() == Amendment::Action::keep) return "keep";
    if (amendment.action() == Amendment::Action::replace) {
      replace_text(amendment.text());
      return "replace";
    }
    const std::string& text = context_.result();
    replace_text(text + (text.empty() || text.ends_with('\n') ? "" : "\n") + amendment.text());
    return "append";
  }

  void fail(const RegisteredHook& hook) {
    if (hook.options().on_failure != OnFailure::block) return;
    replace_text(
        fmt::format("[The result is withheld, because the hook \"{}\" that checks it "
                    "failed. The call's outcome was: {}.]",
                    hook.name(), to_string(context_.outcome())));
  }

  /// Moves the text out, unless a straggler or a hook's own copy can still read it.
  std::string take_text() {
    if (context_.result_.use_count() > 1) return context_.result();
    return std::move(context_.result_->text);
  }

 private:
  /// A new context, because a straggler may be reading the old one.
  void replace_text(std::string text) {
    const CallResult& old = *context_.result_;
    context_ = Context{
        context_, {old.outcome, to_utf8(std::move(text)), old.decided_by, old.ran, old.duration}};
  }

  std::span<RegisteredHook* const> ahead_;
  Context context_;
};

Task<std::string> run_after_chain(Roster roster, AfterToolContext context, HookObserver observer) {
  AfterChain chain{roster->hooks_of(Timing::after_tool), std::move(context)};
  co_await HookRunner::run(roster, chain, observer);
  co_return chain.take_text();
}

}  // namespace tenter
