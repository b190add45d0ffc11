#include <tenter/io/cancellation.hpp>
#include <tenter/io/semaphore.hpp>

#include "async/stall_watch.hpp"

namespace tenter {

Task<Semaphore::Permit> Semaphore::acquire(Deadline deadline) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  while (free_ == 0) {
    std::optional<QueueWait> in_line;
    if (clock_ == HookClock::pauses) in_line.emplace();
    if (is_cancelled(caller)) throw_cancelled();
    if (Clock::now() >= deadline) co_return nullptr;
    co_await freed_.wait(deadline);
  }
  --free_;
  co_return Permit{this};
}

}  // namespace tenter
