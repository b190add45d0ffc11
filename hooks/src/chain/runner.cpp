#include "chain/runner.hpp"

#include <boost/asio/recycling_allocator.hpp>
#include <spdlog/spdlog.h>

#include "core/session_link.hpp"
#include "text/time_text.hpp"

namespace tenter {

HookRunner::Lease::Lease(const Roster& roster, const HookObserver& observer, bool hurried)
    : runner_{std::allocate_shared<HookRunner>(asio::recycling_allocator<HookRunner>{}, roster,
                                               observer, hurried)} {}

HookRunner::HookRunner(Roster roster, const HookObserver& observer, bool hurried)
    : StallWatch{roster->options.stall_threshold},
      roster_{std::move(roster)},
      observer_{&observer},
      hurried_{hurried} {}

HookRunner::~HookRunner() {
  if (!straggling_) return;
  checkpoint(Clock::now());
  --hook_->stragglers;
  roster_->straggler_ended->notify_all();
}

Task<std::shared_ptr<void>> HookRunner::await_permit(RegisteredHook& hook,
                                                     std::shared_ptr<SessionLink> session) {
  if (!session || !session->hook_gate) co_return nullptr;
  begin(hook);
  if (!hurried_) deadline_ = never;
  auto permit = co_await session->hook_gate();
  started_ = Clock::now();
  co_return permit;
}

void HookRunner::begin(RegisteredHook& hook) {
  hook_ = &hook;
  Duration timeout = hook.options().timeout;
  if (hurried_) timeout = std::min(timeout, roster_->options.cancelled_timeout);
  deadline_ = deadline_after(timeout, started_);
  if (deadline_ < alarm_) changed_.notify_one();

  if (hook.stragglers > 0 && hook.stragglers >= roster_->options.max_stragglers) {
    throw std::runtime_error{
        fmt::format("{} earlier calls are still running past their deadline; make the hook end "
                    "when it is cancelled",
                    hook.stragglers)};
  }
}

bool HookRunner::stop_clock() {
  // One reading of the clock ends this hook's time and starts the next one's.
  const auto now = Clock::now();
  took_ = now - std::exchange(started_, now);
  hook_->latency.record(took_);
  const Duration held = checkpoint(now);
  return took_ > hook_->options().timeout && took_ - held < hook_->options().timeout;
}

std::string HookRunner::miss_deadline() {
  ++hook_->timeouts;
  return fmt::format("it missed its deadline of {}", duration_text(hook_->options().timeout));
}

void HookRunner::report(std::string_view verdict, std::string_view error,
                        const detail::Remarks* remarks) {
  if (!*observer_) return;
  HookReport turn{hook_->name(), hook_->definition->timing, verdict, took_, error};
  detail::Remarks shown;
  if (remarks) {
    turn.notice = shown.notice = roster_->censored(remarks->notice);
    if (remarks->halt) turn.halt = shown.halt.emplace(roster_->censored(*remarks->halt));
    if (turn.halt) turn.verdict = "halt";
  }
  try {
    (*observer_)(turn);
  } catch (...) {
    spdlog::error("a hook observer threw: {}", printable_line(current_exception_text()));
  }
}

void HookRunner::report_failure(std::string_view raw_error) {
  const std::string error =
      raw_error.empty() ? "an exception with no message" : roster_->censored(raw_error);
  ++hook_->failures;
  report("failed", error);
  spdlog::warn("hook {} ({}) failed: {}", printable_line(hook_->name()),
               to_string(hook_->definition->timing), printable_line(preview(error, 1000)));
  // Logging and listeners can be slow, and that is not the next hook's doing.
  started_ = Clock::now();
  excuse(started_);
}

void HookRunner::finish() {
  hook_ = nullptr;
  dismiss();
  changed_.notify_one();
}

Task<> HookRunner::wait(bool survives_cancellation) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  while (hook_ && Clock::now() < deadline_) {
    if (is_cancelled(caller)) {
      if (!survives_cancellation) break;
      hurried_ = true;
      deadline_ = std::min(deadline_, deadline_after(roster_->options.cancelled_timeout));
    }
    alarm_ = deadline_;
    co_await changed_.wait(alarm_);
  }
}

void HookRunner::abandon() {
  stop_clock();
  // Short of its own deadline, only a cancellation can have ended the wait.
  took_ < hook_->options().timeout ? report("cancelled") : report_failure(miss_deadline());
  observer_ = nullptr;
  straggling_ = true;
  ++hook_->stragglers;
  signal_.emit(asio::cancellation_type::terminal);
}

void HookRunner::on_stall(Duration held) {
  ++hook_->stalls;
  spdlog::warn(
      "hook {} blocked the thread for {}, and every session with it; move its slow work "
      "into off_loop",
      printable_line(hook_->name()), duration_text(held));
}

}  // namespace tenter
