#pragma once

#include <exception>

#include <boost/asio/error.hpp>
#include <boost/system/system_error.hpp>

#include <tenter/io/task.hpp>

namespace tenter {

/// Takes what `co_await asio::this_coro::cancellation_state` gave earlier.
inline bool is_cancelled(const asio::cancellation_state& state) {
  return state.cancelled() != asio::cancellation_type::none;
}

/// As Asio's own operations do.
[[noreturn]] inline void throw_cancelled() {
  throw boost::system::system_error{asio::error::operation_aborted};
}

/// Asio throws from every `co_await` of a cancelled coroutine. This runs `task` with that
/// switched on or off, and restores the caller's choice.
template <class T>
Task<T> with_throw_if_cancelled(bool enabled, Task<T> task) {
  const bool before = co_await asio::this_coro::throw_if_cancelled();
  co_await asio::this_coro::throw_if_cancelled(enabled);
  std::exception_ptr failure;
  try {
    if constexpr (std::is_void_v<T>) {
      co_await std::move(task);
      co_await asio::this_coro::throw_if_cancelled(before);
      co_return;
    } else {
      T result = co_await std::move(task);
      co_await asio::this_coro::throw_if_cancelled(before);
      co_return result;
    }
  } catch (...) {
    failure = std::current_exception();
  }
  co_await asio::this_coro::throw_if_cancelled(before);
  std::rethrow_exception(failure);
}

/// For a task that checks `is_cancelled` itself, because it has to clean up afterwards.
template <class T>
Task<T> shielded(Task<T> task) {
  return with_throw_if_cancelled(false, std::move(task));
}

/// For other people's code, called from a shielded task: a cancellation unwinds it as usual.
template <class T>
Task<T> interruptible(Task<T> task) {
  return with_throw_if_cancelled(true, std::move(task));
}

}  // namespace tenter
