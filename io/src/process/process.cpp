#include <poll.h>

#include <csignal>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/write.hpp>
#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/cancellation.hpp>
#include <tenter/io/condition.hpp>
#include <tenter/io/output_capture.hpp>
#include <tenter/io/process.hpp>

#include "async/blocking.hpp"
#include "async/task_group.hpp"
#include "async/virtual_time.hpp"
#include "process/child.hpp"
#include "process/input_feed.hpp"
#include "process/supervision.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;
using Ending = ProcessResult::Ending;
using Stream = asio::posix::stream_descriptor;

constexpr Duration output_grace = 200ms;       // for a background child to finish writing
constexpr Duration termination_grace = 300ms;  // between SIGTERM and SIGKILL
/// Between two looks at a supervised program. It grows with the program's age. A look costs about a
/// millisecond, so a short command should get none, even if it has to wait for a core.
constexpr Duration min_check_interval = 100ms;
constexpr Duration max_check_interval = 200ms;
constexpr std::size_t read_size = 16'384;

/// Follows a started child: serves its pipes and notices its exit.
class Monitor {
 public:
  Monitor(const asio::any_io_executor& executor, Child& child, const ProcessOptions& options)
      : watchers_{executor},
        feed_{options.feed},
        exit_{executor},
        stdin_{executor},
        stdout_{executor},
        stderr_{executor},
        trap_{executor} {
    exit_.assign(child.exit_notice.release());
    stdout_.assign(child.stdout_pipe.release());
    if (feed_) stdin_.assign(child.stdin_pipe.release());
    if (child.stderr_pipe) stderr_.assign(child.stderr_pipe.release());

    watchers_.spawn(await_exit());
    if (feed_) watchers_.spawn(pass_on_input());
    watchers_.spawn(pump(stdout_, options.on_stdout));
    if (stderr_.is_open()) watchers_.spawn(pump(stderr_, options.on_stderr));
    if (!child.trap_listener) return;
    trap_.assign(child.trap_listener.release());
    watchers_.spawn(pass_trapped_calls(options.supervision->trap));
  }

  [[nodiscard]] bool exited() const { return exited_; }
  [[nodiscard]] bool sink_is_full() const { return sink_is_full_; }
  [[nodiscard]] bool pipes_closed() const { return !stdout_.is_open() && !stderr_.is_open(); }
  /// Also when nothing tells whether the last of its processes has gone.
  [[nodiscard]] bool has_ended() const { return pipes_closed() && !trap_.is_open(); }

  template <class Predicate>
  Task<> wait_until(Deadline deadline, Predicate done) {
    while (!done() && Clock::now() < deadline) co_await changed_.wait(deadline);
  }

  Task<> close() {
    exit_.close();
    stdin_.close();
    if (feed_) feed_->changed.notify_one();
    stdout_.close();
    stderr_.close();
    is_closing_ = true;
    if (trap_.is_open()) trap_.cancel();  // A thread may be using it.
    return watchers_.join();
  }

 private:
  Task<> await_exit() {
    // On a busy loop, Asio can end a wait with the event of a descriptor that was just closed.
    pollfd notice{exit_.native_handle(), POLLIN};
    do {
      co_await exit_.async_wait(Stream::wait_read, asio::as_tuple(asio::deferred));
    } while (exit_.is_open() && ::poll(&notice, 1, 0) <= 0);
    exited_ = true;
    changed_.notify_all();
  }

  Task<> pass_on_input() {
    while (stdin_.is_open()) {
      if (feed_->unsent.empty()) {
        if (feed_->closed) break;
        co_await feed_->changed.wait();
        continue;
      }
      const std::string bytes = std::exchange(feed_->unsent, {});
      co_await asio::async_write(stdin_, asio::buffer(bytes), asio::as_tuple(asio::deferred));
    }
    stdin_.close();
  }

  Task<> pass_trapped_calls(const FileTrap& trap) {
    const int listener = trap_.native_handle();
    for (bool has_processes = true; has_processes && !is_closing_;) {
      co_await trap_.async_wait(Stream::wait_read, asio::as_tuple(asio::deferred));
      // Most commands end with no call trapped, which needs no thread.
      if (pollfd state{listener, POLLIN}; ::poll(&state, 1, 0) == 1 && state.revents == POLLHUP)
        break;
      has_processes = co_await slow_blocking([&] { return serve_trap(listener, trap); });
    }
    trap_.close();
    changed_.notify_all();
  }

  Task<> pump(Stream& pipe, const OutputSink& sink) {
    std::vector<char> buffer(read_size);
    std::exception_ptr failure;
    while (pipe.is_open()) {
      const auto [error, count] =
          co_await pipe.async_read_some(asio::buffer(buffer), asio::as_tuple(asio::deferred));
      if (error) break;
      try {
        if (!sink || sink({buffer.data(), count})) continue;
      } catch (...) {
        failure = std::current_exception();
      }
      sink_is_full_ = true;
      break;
    }
    pipe.close();
    changed_.notify_all();
    if (failure) std::rethrow_exception(failure);
  }

  TaskGroup watchers_;
  InputFeed* feed_;
  Condition changed_;
  Stream exit_;
  Stream stdin_;
  Stream stdout_;
  Stream stderr_;
  Stream trap_;
  bool is_closing_ = false;
  bool exited_ = false;
  bool sink_is_full_ = false;
};

/// Waits until `is_over`, or the deadline. Gives false if the program passes a limit first.
Task<bool> watch(Monitor& monitor, const Child& child, const Supervision& supervision,
                 Deadline deadline, std::function<bool()> is_over) {
  if (supervision.on_start) supervision.on_start();
  for (const auto start = Clock::now(); !is_over();) {
    const auto now = Clock::now();
    const Duration paused = supervision.time_paused ? supervision.time_paused() : Duration{};
    const Duration left = deadline - (now - paused);
    if (left <= Duration::zero()) break;
    const Duration interval = std::clamp((now - start) / 8, min_check_interval, max_check_interval);
    co_await monitor.wait_until(now + std::min(left, interval), is_over);
    if (is_over() || !supervision.keeps_limits) continue;
    if (!co_await slow_blocking([&] { return supervision.keeps_limits(child.id()); }))
      co_return false;
  }
  co_return true;
}

/// A supervised program may have a low priority, and so be slow to start and to end. That must not
/// hold the few threads that all sessions' file work shares.
template <class Work>
auto waiting_for_child(const ProcessOptions& options, Work work) {
  return options.supervision ? slow_blocking(std::move(work)) : blocking(std::move(work));
}

Task<ProcessResult> supervise(ProcessOptions options) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  if (is_cancelled(caller)) co_return ProcessResult{Ending::cancelled};

  const OutsideWork outside_work;
  RunningPrograms& running = RunningPrograms::of(co_await asio::this_coro::executor);
  Child child = co_await waiting_for_child(options, [&] { return Child{options, running}; });
  const Deadline deadline = deadline_after(options.timeout);  // not before, when it is in a queue
  Monitor monitor{co_await asio::this_coro::executor, child, options};
  const auto is_over = [&] {
    return monitor.exited() || monitor.sink_is_full() || is_cancelled(caller);
  };
  bool keeps_limits = true;
  if (options.supervision) {
    keeps_limits = co_await watch(monitor, child, *options.supervision, deadline, is_over);
  } else {
    co_await monitor.wait_until(deadline, is_over);
  }

  const bool interrupted = !monitor.exited();
  const bool cancelled = is_cancelled(caller);
  if (interrupted && keeps_limits) {
    co_await blocking([&] { child.ask_to_end(); });
    co_await monitor.wait_until(deadline_after(termination_grace),
                                [&] { return monitor.exited(); });
  }
  // Short, because a background child may hold the pipes open for ever.
  if (keeps_limits)
    co_await monitor.wait_until(deadline_after(output_grace),
                                [&] { return monitor.pipes_closed(); });
  const ProcessResult exit =
      co_await waiting_for_child(options, [&] { return child.kill_and_reap(); });
  // On a busy loop the grace can pass with output still in the pipe.
  co_await monitor.wait_until(deadline_after(output_grace), [&] { return monitor.has_ended(); });
  co_await monitor.close();

  if (!keeps_limits) co_return ProcessResult{Ending::over_limit};
  if (monitor.sink_is_full()) co_return ProcessResult{Ending::stopped_by_sink};
  if (interrupted) co_return ProcessResult{cancelled ? Ending::cancelled : Ending::timed_out};
  co_return exit;
}

}  // namespace

std::string describe(const ProcessResult& result) {
  switch (result.ending) {
    case Ending::exited:
      return fmt::format("exit code {}", result.code);
    case Ending::signalled:
      return fmt::format("killed by signal {}", result.code);
    case Ending::timed_out:
      return "timed out";
    case Ending::stopped_by_sink:
      return "too much output";
    case Ending::over_limit:
      return "ended at a limit of the sandbox";
    case Ending::cancelled:
      break;
  }
  return "cancelled";
}

Task<ProcessResult> run_process(ProcessOptions options) {
  return shielded(supervise(std::move(options)));
}

Task<ProcessOutput> capture_process(ProcessOptions options, std::size_t max_bytes) {
  OutputCapture out{max_bytes};
  OutputCapture err{max_bytes};
  options.on_stdout = capture_into(out, max_bytes);
  options.on_stderr = capture_into(err, max_bytes);
  const ProcessResult result = co_await run_process(std::move(options));
  co_return ProcessOutput{result, out.text(), err.text()};
}

}  // namespace tenter
