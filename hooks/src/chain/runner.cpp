#include "chain/runner.hpp"

#include <boost/asio/deferred.hpp>
#include <boost/asio/post.hpp>

#include <tenter/io/time_text.hpp>

#include "async/frame_cache.hpp"
#include "core/running_hook.hpp"
#include "log/log.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;

/// A timer that is later than this shows that the loop is busy.
constexpr Duration usual_lag = 10ms;
/// About how many passes of the loop an answer that has arrived needs to reach the runner.
constexpr int passes_for_an_answer = 16;

}  // namespace

HookRunner::Lease::Lease(const Registry& registry, const HookObserver& observer, bool hurried)
    : runner_{std::allocate_shared<HookRunner>(FrameAllocator<HookRunner>{}, registry, observer,
                                               hurried)} {}

HookRunner::HookRunner(Registry registry, const HookObserver& observer, bool hurried)
    : StallWatch{registry->options.stall_threshold},
      registry_{std::move(registry)},
      observer_{&observer},
      hurried_{hurried} {}

HookRunner::~HookRunner() {
  if (!straggling_) return;
  checkpoint(Clock::now());
  --hook_->stragglers;
  registry_->work_ended->notify_all();
}

Task<std::shared_ptr<void>> HookRunner::await_admission(RegisteredHook& hook,
                                                        std::shared_ptr<SessionLink> session) {
  begin(hook);
  awaits_admission_ = true;
  const Deadline own_deadline = deadline_;
  if (!hurried_) deadline_ = never;
  while (is_backed_up(hook) && !abandoned()) {
    if (Clock::now() >= own_deadline) {
      throw std::runtime_error{
          fmt::format("{} earlier calls are still running past their deadline; make the hook end "
                      "when it is cancelled",
                      hook.stragglers)};
    }
    co_await registry_->work_ended->wait(own_deadline);
  }
  std::shared_ptr<void> permit;
  if (hook.definition->scope.starts_process && session && session->hook_gate)
    permit = co_await session->hook_gate();
  started_ = Clock::now();
  co_return permit;
}

void HookRunner::begin(RegisteredHook& hook) {
  if (std::exchange(hook_, &hook) != &hook) {
    slow_at_ = deadline_after(registry_->options.slow_threshold, started_);
    had_grace_ = false;
  }
  awaits_admission_ = false;
  Duration timeout = hook.options().timeout;
  if (hurried_) timeout = std::min(timeout, registry_->options.cancelled_timeout);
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
  ++hook_->calls;
  has_detached_ = std::exchange(hook_->has_detached, false);
  if (!has_detached_) hook_->latency.record(took_);
  const Duration held = checkpoint(now);
  return took_ > hook_->options().timeout && took_ - held < hook_->options().timeout;
}

std::string HookRunner::missed_deadline() const {
  return fmt::format("it missed its deadline of {}", duration_text(hook_->options().timeout));
}

void HookRunner::report(std::string_view verdict, const Verdict& answer) {
  std::string_view reason;
  if (answer.action() >= Verdict::Action::ask && !answer.substitutes()) {
    reason = answer.text();
  } else if (hook_->definition->timing == Timing::before_apply) {
    reason = answer.rejection_reason();
  }
  report(verdict, remarks_of(answer), reason);
}

void HookRunner::report(std::string_view verdict, const Amendment& answer) {
  // Only a shadow hook's note is not in the result.
  std::string_view note;
  if (answer.action() == Amendment::Action::append && hook_->options().shadow) note = answer.text();
  report(verdict, remarks_of(answer), note);
}

void HookRunner::report(std::string_view verdict, const Guidance& answer) {
  std::string_view reason;
  if (const auto& objection = answer.objection()) reason = *objection;
  report(verdict, remarks_of(answer), reason);
}

void HookRunner::report(std::string_view verdict, const detail::Remarks* remarks,
                        std::string_view reason) {
  if (!*observer_) return;
  HookReport told{hook_->name(), hook_->definition->timing, verdict, took_};
  told.detached = has_detached_;
  detail::Remarks shown;
  if (remarks) {
    told.notice = shown.notice = registry_->redacted(remarks->notice);
    if (remarks->halt) told.halt = shown.halt.emplace(registry_->redacted(*remarks->halt));
    if (told.halt) told.verdict = "halt";
    if (reason.empty() && remarks->halt) reason = *remarks->halt;
    if (reason.empty() && hook_->options().shadow) reason = remarks->context;
  }
  if (!reason.empty()) told.reason = shown.context = registry_->redacted(reason);
  tell_observer(told);
  restart_clock();
}

void HookRunner::tell_observer(const HookReport& report) const {
  try {
    // A launcher has nothing to say, and its shadow hook reports for itself.
    if (*observer_ && !hook_->shadow) (*observer_)(report);
  } catch (...) {
    log_error("a hook observer threw: {}", printable_line(current_exception_text()));
  }
}

HookFailure HookRunner::report_failure(std::string_view error, bool timed_out,
                                       const SessionLink* session) {
  HookFailure failure = RunningHook{registry_, hook_}.record_failure(error, timed_out, session);
  tell_observer({hook_->name(),
                 hook_->definition->timing,
                 "failed",
                 took_,
                 failure.error,
                 {},
                 {},
                 timed_out});
  restart_clock();
  return failure;
}

void HookRunner::restart_clock() {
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
  // Asio completes even a write that did not wait through the loop's queue. Standing behind such a
  // completion spares the timer, and a second pass of the loop.
  if (!is_cancelled(caller))
    co_await asio::post(co_await asio::this_coro::executor, asio::deferred);
  while (hook_ && !is_overdue()) {
    if (is_cancelled(caller)) {
      // A shadow hook has nothing to protect.
      if (!survives_cancellation || hook_->launcher) break;
      hurried_ = true;
      deadline_ = std::min(deadline_, deadline_after(registry_->options.cancelled_timeout));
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
  deadline_ =
      deadline_after(std::min<Duration>(passes_for_an_answer * lag, hook_->options().timeout), now);
  return false;
}

Task<> HookRunner::report_slow_hook(const SessionLink& session) {
  const Timing timing = hook_->definition->timing;
  if (!session.on_slow_hook || !is_for_calls(timing) || hook_->shadow) co_return;
  const Duration waited = registry_->options.slow_threshold;
  const std::string notice =
      fmt::format("This hook has kept a call waiting for {}.", duration_text(waited));
  const HookReport report{hook_->name(), timing, "proceed", waited, {}, notice};
  co_await session.on_slow_hook(report);
}

void HookRunner::leave_as_straggler() {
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
      printable_line(hook_->label), duration_text(held));
}

}  // namespace tenter
