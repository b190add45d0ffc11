#include "async/semaphore.hpp"

#include "async/cancellation.hpp"

namespace tenter {

Task<Semaphore::Permit> Semaphore::acquire() {
  const auto caller = co_await asio::this_coro::cancellation_state;
  while (free_ == 0) {
    if (is_cancelled(caller)) throw_cancelled();
    co_await freed_.wait();
  }
  --free_;
  co_return Permit{this};
}

}  // namespace tenter
