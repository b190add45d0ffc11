#pragma once

#include <boost/asio/cancellation_signal.hpp>

#include <tenter/io/task.hpp>

// `co_spawn` would do, but it always completes through the loop's queue: over a microsecond and
// an allocation, more than ten hooks cost. These are the two internals that it is made of, the
// same from Boost 1.81 to 1.91. Only this and the frame cache name `asio::detail`.

namespace tenter {

/// A coroutine like `Task<>` that is launched, and not awaited.
using RootTask = Task<asio::detail::awaitable_thread_entry_point>;

/// Starts `task` here and now, with a cancellation state of its own, and returns when it first
/// suspends or ends. The task must not throw, and must keep the slot's signal alive.
void launch(const asio::any_io_executor& executor, asio::cancellation_slot slot, RootTask task);

}  // namespace tenter
