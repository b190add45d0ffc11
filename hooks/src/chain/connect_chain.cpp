#include <fmt/format.h>

#include <tenter/io/strings.hpp>

#include "chain/chains.hpp"
#include "chain/runner.hpp"

namespace tenter {
namespace {

using Action = Verdict::Action;

/// Every hook once, in order, until one refuses. The strictest answer stands.
class ConnectChain {
 public:
  using Context = ConnectContext;
  using Answer = Verdict;
  using Result = Decision;
  static constexpr bool survives_cancellation = false;

  ConnectChain(const detail::HookRegistry& registry, Context context)
      : ahead_{registry.hooks_of(Timing::before_connect)}, context_{std::move(context)} {}

  RegisteredHook* next() {
    while (!ahead_.empty() && !decision_.skipped()) {
      RegisteredHook* hook = ahead_.front();
      ahead_ = ahead_.subspan(1);
      if (hook->definition->selects(context_)) return hook;
    }
    return nullptr;
  }

  [[nodiscard]] const Context& context() const { return context_; }
  void refresh(Context& /*copy*/) const {}
  std::vector<HookFailure>& failures() { return decision_.failures; }

  std::string_view accept(RegisteredHook& hook, const Verdict& verdict) {
    const detail::Remarks* remarks = remarks_of(verdict);
    if (remarks) append_line(decision_.context, remarks->context);
    const bool halts = remarks && remarks->halt && verdict.action() != Action::skip;
    const Action action = halts ? Action::skip : verdict.action();
    if (action == Action::skip) ++hook.skips;
    decide(action, hook.name(), halts ? "A hook ended the run. " + *remarks->halt : verdict.text());
    return name_of(action);
  }

  void apply(const RegisteredHook& hook, OnFailure mode) {
    if (mode == OnFailure::proceed) return;
    decide(mode == OnFailure::block ? Action::skip : Action::ask, hook.name(),
           fmt::format("The hook \"{}\" that checks connections failed.", hook.name()));
  }

  Decision take_result(bool cancelled) {
    if (cancelled) {
      decide(Action::skip, {}, "The command has ended.");
      decision_.outcome = Outcome::cancelled;
    }
    return std::move(decision_);
  }

 private:
  void decide(Action action, std::string_view hook, std::string_view text) {
    if (action <= decision_.action) return;
    decision_.action = action;
    decision_.decided_by = hook;
    decision_.text = text;
  }

  std::span<RegisteredHook* const> ahead_;
  Context context_;
  Decision decision_;
};

}  // namespace

Task<Decision> run_connect_chain(Registry registry, ConnectContext context, HookObserver observer) {
  return HookRunner::run<ConnectChain>(std::move(registry), std::move(observer),
                                       std::move(context));
}

}  // namespace tenter
