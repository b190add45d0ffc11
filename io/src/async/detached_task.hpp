#pragma once

#include <exception>
#include <memory>

#include <tenter/io/condition.hpp>

#include "async/background.hpp"

namespace tenter {

/// A task that any number of coroutines can wait for, and walk away from. Destroying this cancels
/// the task, and does not wait for it.
class DetachedTask {
 public:
  /// Runs `task` until it first suspends. It must own what it uses.
  void start(const asio::any_io_executor& executor, Task<> task);

  [[nodiscard]] bool has_ended() const { return state_->has_ended; }

  /// Rethrows the task's exception. Throws `TimedOut` at the deadline, and as Asio does if the
  /// caller is cancelled.
  [[nodiscard]] Task<> join(Deadline deadline = never) const;

 private:
  struct State {
    bool has_ended = false;
    std::exception_ptr failure;
    Condition ended;
  };

  static Task<> run(std::shared_ptr<State> state, Task<> task);

  std::shared_ptr<State> state_ = std::make_shared<State>();
  Background owner_;
};

}  // namespace tenter
