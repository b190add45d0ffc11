#pragma once

#include <exception>
#include <functional>
#include <memory>

#include <tenter/io/task.hpp>

namespace tenter {

/// A suspended coroutine in another thread's care. Its loop is not destroyed until this is, so
/// that thread may use the coroutine's locals.
class Handoff {
 public:
  virtual ~Handoff() = default;

  /// Has the loop resume the coroutine, which throws `failure` if there is one. Call it once.
  virtual void resume(std::exception_ptr failure) = 0;
};

/// Suspends, and gives `take` the means to resume. A cancellation does not end the wait.
Task<> hand_off(std::function<void(std::unique_ptr<Handoff>)> take);

}  // namespace tenter
