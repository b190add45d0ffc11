#pragma once

#include <deque>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <tenter/io/task.hpp>

namespace tenter::app {

/// How many cores the process may keep busy, by its affinity and its cgroup's quota. Blocks.
std::size_t usable_cores();

/// Runs the first loop on this thread, and each other on one of its own, until `task` has ended on
/// the first. Throws what the task throws, or what escapes from any loop. All have stopped by then.
void run_loops(std::deque<asio::io_context>& loops, Task<> task);

/// Runs `task` on `loop`, and then goes on where the caller was. A cancellation does not reach it.
template <class T>
Task<T> run_on(const asio::any_io_executor& loop, Task<T> task) {
  return asio::co_spawn(
      loop, std::move(task),
      asio::bind_cancellation_slot(asio::cancellation_slot{}, asio::use_awaitable));
}

}  // namespace tenter::app
