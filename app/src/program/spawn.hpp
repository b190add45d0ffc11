#pragma once

#include <boost/asio/any_io_executor.hpp>

#include <tenter/io/task.hpp>

namespace tenter::app {

/// Starts a task whose owner waits for it by other means. An exception is logged.
void spawn(const asio::any_io_executor& executor, Task<> task);

}  // namespace tenter::app
