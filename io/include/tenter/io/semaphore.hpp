#pragma once

#include <memory>

#include <tenter/io/condition.hpp>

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

  /// Whether a hook's deadline runs while it waits for a permit. Pause it only if every holder is
  /// sure to end: then a burst of calls is slowed down, and no guard lapses.
  enum class HookClock { runs, pauses };

  explicit Semaphore(std::size_t permits, HookClock clock = HookClock::runs)
      : free_{permits}, clock_{clock} {}

  /// Gives no permit at the deadline, and throws if cancelled while it waits. Either way it
  /// takes none. The semaphore must outlive the wait.
  Task<Permit> acquire(Deadline deadline = Deadline::max());

 private:
  std::size_t free_;
  HookClock clock_;
  Condition freed_;
};

}  // namespace tenter
