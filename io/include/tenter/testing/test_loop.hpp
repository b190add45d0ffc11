#pragma once

#include <memory>
#include <optional>

#include <tenter/io/deadline.hpp>
#include <tenter/io/task.hpp>

namespace tenter::testing {

struct TestLoopOptions {
  /// While a thread, a process or an HTTP request of Tenter's is at work, the clock skips ahead
  /// only after the loop has been idle for this much real time. Lower it to test one that hangs.
  Duration patience = std::chrono::seconds{2};
};

/// An event loop for tests, in virtual time: whenever it is idle, `LoopClock` skips to the next of
/// Tenter's timers. So a deadline of 30 s, or `sleep_for(1h)`, passes at once. Asio's own timers
/// keep real time. The clock is the process's, so run no other loop meanwhile.
class TestLoop {
 public:
  explicit TestLoop(TestLoopOptions options = {});
  TestLoop(const TestLoop&) = delete;
  TestLoop& operator=(const TestLoop&) = delete;
  ~TestLoop();

  /// Runs the loop until `task` ends, and gives its result or rethrows its exception. Other work
  /// stays where it is until the next `run`.
  template <class T>
  T run(Task<T> task) {
    if constexpr (std::is_void_v<T>) {
      run_to_end(std::move(task));
    } else {
      const auto result = std::make_shared<std::optional<T>>();
      run_to_end(detail::store_result(std::move(task), result));
      return std::move(*result).value();
    }
  }

  /// Cancels the task of the current or next `run`, after `delay` of virtual time.
  void cancel_after(Duration delay);

  /// For `asio::co_spawn`, and for sockets.
  [[nodiscard]] asio::any_io_executor executor() const;

 private:
  struct State;

  void run_to_end(Task<> task);

  std::unique_ptr<State> state_;
};

/// Runs `task` on a `TestLoop` of its own.
template <class T>
T run(Task<T> task) {
  return TestLoop{}.run(std::move(task));
}

}  // namespace tenter::testing
