#include "async/launch.hpp"

#include <boost/asio/use_awaitable.hpp>

// `co_spawn` would do, but it always completes through the loop's queue: over a microsecond and
// an allocation, more than ten hooks cost. These are the two internals that it is made of, the
// same from Boost 1.81 to 1.91. No other file names `asio::detail`.

namespace tenter {
namespace {

Task<asio::detail::awaitable_thread_entry_point> entry_point(Task<> task) {
  co_await std::move(task);
}

}  // namespace

void launch(const asio::any_io_executor& executor, asio::cancellation_slot slot, Task<> task) {
  asio::detail::awaitable_handler<asio::any_io_executor, void>{
      entry_point(std::move(task)), executor, slot, asio::cancellation_state{slot}}
      .launch();
}

}  // namespace tenter
