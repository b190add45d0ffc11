#include "program/command_loop.hpp"

#include <csignal>
#include <cstdlib>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>

#include "program/exit_code.hpp"

namespace tenter::app {
namespace {

/// A person who wants a run stopped may well press Ctrl-C twice.
constexpr Duration repeat_signal_grace = std::chrono::seconds{2};

/// As under nohup.
bool ignores_hang_up() {
  struct sigaction action{};
  return ::sigaction(SIGHUP, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

void CommandLoop::run(Task<> task) {
  if (!outlasts_interrupts_) catch_signals();
  signalled_.reset();

  std::optional<std::exception_ptr> ending;
  asio::co_spawn(loop_, std::move(task),
                 asio::bind_cancellation_slot(cancellation_.slot(), [&](std::exception_ptr error) {
                   ending = std::move(error);
                 }));
  loop_.restart();
  while (!ending) loop_.run_one();
  cancellation_.slot().clear();
  if (!outlasts_interrupts_) signals_.clear();
  loop_.poll();  // A cancellation that is still queued must not reach the next task.
  if (*ending && signalled_) throw Interrupted{};
  if (*ending) std::rethrow_exception(*ending);
}

void CommandLoop::cancel() {
  asio::post(loop_, [this] { cancellation_.emit(asio::cancellation_type::terminal); });
}

void CommandLoop::outlast_interrupts() {
  outlasts_interrupts_ = true;
  catch_signals();
}

void CommandLoop::catch_signals() {
  signals_.add(SIGINT);
  signals_.add(SIGTERM);
  if (!ignores_hang_up()) signals_.add(SIGHUP);
  if (!std::exchange(awaits_signal_, true)) await_signal();
}

void CommandLoop::await_signal() {
  signals_.async_wait([this](boost::system::error_code aborted, int signal) {
    if (aborted) return;
    const auto now = std::chrono::steady_clock::now();
    if (signalled_ && (!outlasts_interrupts_ || now - *signalled_ > repeat_signal_grace))
      std::quick_exit(exit_cancelled);  // That gives the terminal its modes back.
    if (!signalled_) signalled_ = now;
    was_interrupted_ = true;
    told_to_quit_ |= signal != SIGINT;
    cancel();
    await_signal();
  });
}

}  // namespace tenter::app
