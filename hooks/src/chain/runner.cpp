#include "chain/runner.hpp"

#include <tenter/io/time_text.hpp>

#include "async/frame_cache.hpp"
#include "core/session_label.hpp"
#include "log/log.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;

/// A timer that is later than this shows that the loop is busy.
constexpr Duration usual_lag = 10ms;
/// About how many turns of the loop an answer that has arrived needs to reach the runner.
constexpr int turns_for_an_answer = 16;

}  // namespace

HookRunner::Lease::Lease(const Roster& roster, const HookObserver& observer, bool hurried)
    : runner_{std::allocate_shared<HookRunner>(FrameAllocator<HookRunner>{}, roster, observer,
                                               hurried)} {}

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

Task<std::shared_ptr<void>> HookRunner::await_turn(RegisteredHook& hook,
                                                   std::shared_ptr<SessionLink> session) {
  begin(hook);
  const Deadline own_deadline = deadline_;
  if (!hurried_) deadline_ = never;
  while (is_backed_up(hook) && !abandoned()) {
    if (Clock::now() >= own_deadline) {
      throw std::runtime_error{
          fmt::format("{} earlier calls are still running past their deadline; make the hook end "
                      "when it is cancelled",
                      hook.stragglers)};
    }
    co_await roster_->straggler_ended->wait(own_deadline);
  }
  std::shared_ptr<void> permit;
  if (hook.definition->scope.starts_process && session && session->hook_gate)
    permit = co_await session->hook_gate();
  started_ = Clock::now();
  co_return permit;
}

void HookRunner::begin(RegisteredHook& hook) {
  if (std::exchange(hook_, &hook) != &hook) {
    slow_at_ = deadline_after(roster_->options.slow_threshold, started_);
    had_grace_ = false;
  }
  Duration timeout = hook.options().timeout;
  if (hurried_) timeout = std::min(timeout, roster_->options.cancelled_timeout);
  deadline_ = deadline_after(timeout, started_);
  if (std::min(deadline_, slow_at_) < alarm_) changed_.notify_one();
}

Duration HookRunner::discount_queues(Clock::time_point now) {
  const Duration queued = std::min(take_queue_time(), now - started_);
  started_ += queued;
  return queued;
}

bool HookRunner::stop_clock() {
  // One reading of the clock ends this hook's time and starts the next one's.
  const auto now = Clock::now();
  if (has_queued()) {
    discount_queues(now);
    forget_queues();
  }
  took_ = now - std::exchange(started_, now);
  hook_->latency.record(took_);
  const Duration held = checkpoint(now);
  return took_ > hook_->options().timeout && took_ - held < hook_->options().timeout;
}

std::string HookRunner::miss_deadline() {
  ++hook_->timeouts;
  return fmt::format("it missed its deadline of {}", duration_text(hook_->options().timeout));
}

void HookRunner::report(std::string_view verdict, const detail::Remarks* remarks) {
  if (!*observer_) return;
  HookReport turn{hook_->name(), hook_->definition->timing, verdict, took_};
  detail::Remarks shown;
  if (remarks) {
    turn.notice = shown.notice = roster_->censored(remarks->notice);
    if (remarks->halt) turn.halt = shown.halt.emplace(roster_->censored(*remarks->halt));
    if (turn.halt) turn.verdict = "halt";
  }
  tell_observer(turn);
}

void HookRunner::tell_observer(const HookReport& turn) const {
  try {
    if (*observer_) (*observer_)(turn);
  } catch (...) {
    log_error("a hook observer threw: {}", printable_line(current_exception_text()));
  }
}

void HookRunner::report_failure(std::string_view raw_error, bool timed_out,
                                const SessionLink* session) {
  const std::string error =
      raw_error.empty() ? "an exception with no message" : roster_->censored(raw_error);
  ++hook_->failures;
  const Timing timing = hook_->definition->timing;
  tell_observer({hook_->name(), timing, "failed", took_, error, {}, {}, timed_out});
  log_warning("hook {} ({}) failed{}: {}", printable_line(hook_->name()), to_string(timing),
              in_hosted_session(session), printable_line(preview(error, 1000)));
  // Logging and listeners can be slow, and that is not the next hook's doing.
  started_ = Clock::now();
  excuse(started_);
}

void HookRunner::finish() {
  hook_ = nullptr;
  dismiss();
  changed_.notify_one();
}

Task<> HookRunner::wait(bool survives_cancellation, const SessionLink* session) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  while (hook_ && !is_overdue()) {
    if (is_cancelled(caller)) {
      if (!survives_cancellation) break;
      hurried_ = true;
      deadline_ = std::min(deadline_, deadline_after(roster_->options.cancelled_timeout));
    }
    alarm_ = std::min(deadline_, slow_at_);
    co_await changed_.wait(alarm_);
    if (!hook_ || Clock::now() < slow_at_) continue;
    slow_at_ = never;
    if (session) co_await report_slow_hook(*session);
  }
}

bool HookRunner::is_overdue() {
  const auto now = Clock::now();
  if (now < deadline_) return false;
  if (hurried_) return true;
  if (const Duration queued = discount_queues(now); queued > Duration::zero()) {
    deadline_ = std::max(deadline_after(queued, deadline_), now + usual_lag);
    return false;
  }
  // The answer may be here, behind the other work of a busy loop.
  const Duration lag = now - deadline_;
  if (lag < usual_lag || std::exchange(had_grace_, true)) return true;
  deadline_ = deadline_after(std::min(turns_for_an_answer * lag, hook_->options().timeout), now);
  return false;
}

Task<> HookRunner::report_slow_hook(const SessionLink& session) {
  const Timing timing = hook_->definition->timing;
  if (!session.on_slow_hook || timing > Timing::permission_request) co_return;
  const Duration waited = roster_->options.slow_threshold;
  const std::string notice =
      fmt::format("This hook has kept a call waiting for {}.", duration_text(waited));
  const HookReport report{hook_->name(), timing, "proceed", waited, {}, notice};
  co_await session.on_slow_hook(report);
}

void HookRunner::abandon(const SessionLink* session) {
  stop_clock();
  // Short of its own deadline, only a cancellation can have ended the wait.
  if (took_ < hook_->options().timeout) {
    report("cancelled");
  } else {
    report_failure(miss_deadline(), true, session);
  }
  observer_ = nullptr;
  straggling_ = true;
  ++hook_->stragglers;
  signal_.emit(asio::cancellation_type::terminal);
}

void HookRunner::on_stall(Duration held) {
  ++hook_->stalls;
  log_warning(
      "hook {} blocked the thread for {}, and every session with it; move its slow work "
      "into off_loop",
      printable_line(hook_->name()), duration_text(held));
}

}  // namespace tenter
