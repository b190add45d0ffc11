#include <boost/asio/as_tuple.hpp>
#include <boost/asio/deferred.hpp>

#include <tenter/io/condition.hpp>

#include "async/timer.hpp"

namespace tenter {

struct Condition::Waiter : Link {
  Waiter(const asio::any_io_executor& executor, Deadline deadline) : timer{executor, deadline} {}

  Timer timer;
};

Task<> Condition::wait(Deadline deadline) {
  Waiter waiter{co_await asio::this_coro::executor, deadline};
  waiters_.push_back(waiter);
  co_await waiter.timer.async_wait(asio::as_tuple(asio::deferred));
}

void Condition::wake_first() {
  auto& waiter = static_cast<Waiter&>(waiters_.front());
  waiters_.pop_front();
  waiter.timer.cancel();
}

}  // namespace tenter
