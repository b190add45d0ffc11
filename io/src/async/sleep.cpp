#include <boost/asio/use_awaitable.hpp>

#include <tenter/io/task.hpp>

#include "async/timer.hpp"

namespace tenter {

Task<> sleep_for(Duration duration) {
  Timer timer{co_await asio::this_coro::executor, duration};
  co_await timer.async_wait(asio::use_awaitable);
}

}  // namespace tenter
