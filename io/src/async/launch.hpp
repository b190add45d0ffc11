#pragma once

#include <boost/asio/cancellation_signal.hpp>

#include <tenter/io/task.hpp>

namespace tenter {

/// Starts `task` here and now, with a cancellation state of its own, and returns when it first
/// suspends or ends. The task must not throw, and must keep the slot's signal alive.
void launch(const asio::any_io_executor& executor, asio::cancellation_slot slot, Task<> task);

}  // namespace tenter
