#pragma once

#include <optional>

#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/io_context.hpp>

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

 private:
  template <class T>
  static Task<> keep(Task<T> task, std::optional<T>& result) {
    result.emplace(co_await std::move(task));
  }

  asio::cancellation_signal cancellation_;
  asio::io_context loop_{1};
};

}  // namespace tenter::app
