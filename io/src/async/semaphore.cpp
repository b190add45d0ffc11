#include "async/semaphore.hpp"

#include <boost/asio/error.hpp>
#include <boost/system/system_error.hpp>

#include "async/cancellation.hpp"

namespace tenter {

Task<Semaphore::Permit> Semaphore::acquire() {
  const auto caller = co_await asio::this_coro::cancellation_state;
  while (free_ == 0) {
    if (is_cancelled(caller)) throw boost::system::system_error{asio::error::operation_aborted};
    co_await freed_.wait();
  }
  --free_;
  co_return Permit{this};
}

}  // namespace tenter
