#include "program/spawn.hpp"

#include <utility>

#include <boost/asio/co_spawn.hpp>

#include "log/log.hpp"

namespace tenter::app {

void spawn(const asio::any_io_executor& executor, Task<> task) {
  asio::co_spawn(executor, std::move(task), [](const std::exception_ptr& failure) {
    try {
      if (failure) std::rethrow_exception(failure);
    } catch (const std::exception& error) {
      log_error("{}", error.what());
    }
  });
}

}  // namespace tenter::app
