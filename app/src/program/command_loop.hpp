#pragma once

#include <optional>

#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>

#include <tenter/io/task.hpp>

namespace tenter::app {

/// Thrown when a signal ended a task that has no result to give.
class Interrupted : public std::exception {};

/// The event loop of one command.
class CommandLoop {
 public:
  /// Ctrl-C, SIGTERM and a hang-up cancel `task`; a second signal ends the process.
  void run(Task<> task);

  template <class T>
  T run(Task<T> task) {
    std::optional<T> result;
    run(keep(std::move(task), result));
    return std::move(result).value();
  }

  /// Cancels the running task at the loop's next turn.
  void cancel();

  /// From now on, signals are caught between tasks too, where they cancel the next. Only one that
  /// comes seconds after another, with the task still running, ends the process.
  void outlast_interrupts();
  /// There has been a signal, even if the task that it cancelled finished all the same.
  [[nodiscard]] bool was_interrupted() const { return was_interrupted_; }
  /// There has been a SIGTERM or a hang-up.
  [[nodiscard]] bool told_to_quit() const { return told_to_quit_; }

  [[nodiscard]] asio::any_io_executor executor() { return loop_.get_executor(); }

 private:
  template <class T>
  static Task<> keep(Task<T> task, std::optional<T>& result) {
    result.emplace(co_await std::move(task));
  }

  void catch_signals();
  void await_signal();

  asio::cancellation_signal cancellation_;
  asio::io_context loop_{1};
  asio::signal_set signals_{loop_};
  /// When the running task got its first.
  std::optional<std::chrono::steady_clock::time_point> signalled_;
  bool awaits_signal_ = false;
  bool outlasts_interrupts_ = false;
  bool was_interrupted_ = false;
  bool told_to_quit_ = false;
};

}  // namespace tenter::app
