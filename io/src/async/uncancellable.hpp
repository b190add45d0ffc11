#pragma once

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <tenter/io/task.hpp>

namespace tenter {

/// Runs `task` as if its shielded caller were not, and could not be, cancelled.
template <class T>
Task<T> uncancellable(Task<T> task) {
  co_return co_await asio::co_spawn(
      co_await asio::this_coro::executor, std::move(task),
      asio::bind_cancellation_slot(asio::cancellation_slot{}, asio::use_awaitable));
}

}  // namespace tenter
