#include "async/launch.hpp"

#include <boost/asio/use_awaitable.hpp>

namespace tenter {

void launch(const asio::any_io_executor& executor, asio::cancellation_slot slot, RootTask task) {
  asio::detail::awaitable_handler<asio::any_io_executor, void>{std::move(task), executor, slot,
                                                               asio::cancellation_state{slot}}
      .launch();
}

}  // namespace tenter
