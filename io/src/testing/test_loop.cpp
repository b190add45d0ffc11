#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include <tenter/testing/test_loop.hpp>

#include "async/timer.hpp"
#include "async/virtual_time.hpp"
#include "async/watchdog.hpp"

namespace tenter::testing {

namespace {

using namespace std::chrono_literals;
using RealClock = std::chrono::steady_clock;

/// A timer that is further off stands for "never".
constexpr Duration max_skip = 24h * 365 * 10;

}  // namespace

struct TestLoop::State {
  /// Runs what is due, and has Asio look at its timers again, as it must after the clock has moved.
  /// Gives the time to the next; nothing if anything else ran meanwhile.
  std::optional<Duration> time_to_next_timer() {
    bool has_fired = false;
    Timer probe{loop, Deadline{}};
    probe.async_wait([&](boost::system::error_code /*error*/) { has_fired = true; });
    WaitRecorder::latest = Duration::max();
    std::size_t handlers = 0;
    while (!has_fired) handlers += loop.run_one();
    if (handlers + loop.poll_one() > 1) return std::nullopt;
    return WaitRecorder::latest;
  }

  /// Runs at least one handler, or moves the clock, or lets a little real time pass.
  void advance() {
    // First, because such work queues its result before it ends.
    const bool must_wait = OutsideWork::is_going_on();
    if (loop.poll_one() > 0 || (must_wait && loop.run_one_for(1ms) > 0)) {
      idle_since = RealClock::now();
      return;
    }
    if (must_wait && RealClock::now() - idle_since < options.patience) return;
    const std::optional<Duration> wait = time_to_next_timer();
    if (!wait) {
      idle_since = RealClock::now();
    } else if (*wait > max_skip) {
      loop.run_one_for(1ms);
    } else if (*wait > Duration::zero()) {
      skip_time(*wait);
    }
  }

  TestLoopOptions options;
  RealClock::time_point idle_since;
  asio::cancellation_signal signal;
  asio::io_context loop{1};
  std::optional<Watchdog> canceller;
};

TestLoop::TestLoop(TestLoopOptions options) : state_{std::make_unique<State>()} {
  state_->options = options;
}

TestLoop::~TestLoop() = default;

asio::any_io_executor TestLoop::executor() const {
  return state_->loop.get_executor();
}

void TestLoop::cancel_after(Duration delay) {
  state_->canceller.emplace(executor(), deadline_after(delay),
                            [this] { state_->signal.emit(asio::cancellation_type::terminal); });
}

void TestLoop::run_to_end(Task<> task) {
  const auto ending = std::make_shared<std::optional<std::exception_ptr>>();
  const auto keep_running = asio::prefer(executor(), asio::execution::outstanding_work.tracked);
  state_->loop.restart();
  asio::co_spawn(state_->loop, std::move(task),
                 asio::bind_cancellation_slot(
                     state_->signal.slot(),
                     [ending](const std::exception_ptr& failure) { *ending = failure; }));
  state_->idle_since = RealClock::now();
  while (!*ending) state_->advance();
  state_->canceller.reset();
  state_->signal.slot().clear();
  if (**ending) std::rethrow_exception(**ending);
}

}  // namespace tenter::testing
