#include <fmt/format.h>

#include <tenter/io/strings.hpp>

#include "chain/chains.hpp"
#include "chain/runner.hpp"
#include "log/log.hpp"

namespace tenter {
namespace {

/// Every hook once, in order, until one vetoes a prompt, a compaction or a request.
class SessionChain {
 public:
  using Context = SessionContext;
  using Answer = Guidance;
  using Result = SessionDecision;
  static constexpr bool survives_cancellation = false;

  SessionChain(const detail::HookRegistry& registry, Context context)
      : ahead_{registry.hooks_of(context.timing())}, context_{std::move(context)} {}

  RegisteredHook* next() {
    if (can_veto() && !decision_.blocked_by.empty()) return nullptr;
    while (!ahead_.empty()) {
      RegisteredHook* hook = ahead_.front();
      ahead_ = ahead_.subspan(1);
      if (hook->definition->selects(context_.subject())) return hook;
    }
    return nullptr;
  }

  [[nodiscard]] const Context& context() const { return context_; }
  void refresh(Context& /*copy*/) const {}
  std::vector<HookFailure>& failures() { return decision_.failures; }

  std::string_view accept(RegisteredHook& hook, const Guidance& guidance) {
    const detail::Remarks* remarks = remarks_of(guidance);
    if (remarks) append_line(decision_.context, remarks->context);
    if (remarks && remarks->halt && can_veto() && context_.timing() != Timing::before_model) {
      decide(hook, *remarks->halt);
    } else if (guidance.objection() && (can_veto() || is_stop(context_.timing()))) {
      decide(hook, *guidance.objection());
    } else {
      if (guidance.objection()) {
        log_warning(
            "hook {} ({}) blocked, which is ignored: there is nothing to block at that timing",
            printable_line(hook.label), to_string(context_.timing()));
      }
      return "proceed";
    }
    ++hook.skips;
    return "block";
  }

  /// A broken `stop` hook must not keep the model going.
  void apply(const RegisteredHook& hook, OnFailure mode) {
    if (mode == OnFailure::block && can_veto()) decide(hook, "the hook itself failed; mend it");
  }

  SessionDecision take_result(bool cancelled) {
    // The caller must see a cancelled request as that, and not as a hook's veto.
    if (cancelled && context_.timing() == Timing::before_model) return {};
    return std::move(decision_);
  }

 private:
  [[nodiscard]] bool can_veto() const {
    return context_.timing() == Timing::user_prompt_submit ||
           context_.timing() == Timing::pre_compact || context_.timing() == Timing::before_model;
  }

  void decide(const RegisteredHook& hook, std::string_view reason) {
    if (decision_.blocked_by.empty()) decision_.blocked_by = hook.name();
    append_line(decision_.reason, reason);
  }

  std::span<RegisteredHook* const> ahead_;
  Context context_;
  SessionDecision decision_;
};

}  // namespace

Task<SessionDecision> run_session_chain(Registry registry, SessionContext context,
                                        HookObserver observer) {
  return HookRunner::run<SessionChain>(std::move(registry), std::move(observer),
                                       std::move(context));
}

}  // namespace tenter
