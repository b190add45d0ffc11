#pragma once

#include <memory>

#include "async/condition.hpp"

namespace tenter {

/// Lets a limited number of one thread's coroutines through at a time. Waiters are woken in order,
/// but a newcomer that finds a permit free takes it.
class Semaphore {
 public:
  struct Release {
    void operator()(Semaphore* semaphore) const {
      ++semaphore->free_;
      semaphore->freed_.notify_one();
    }
  };
  /// It must not outlive its semaphore.
  using Permit = std::unique_ptr<Semaphore, Release>;

  explicit Semaphore(std::size_t permits) : free_{permits} {}

  /// Gives no permit at the deadline, and throws if cancelled while it waits.
  Task<Permit> acquire(Deadline deadline = never);

 private:
  std::size_t free_;
  Condition freed_;
};

}  // namespace tenter
