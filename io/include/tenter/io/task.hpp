#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/this_coro.hpp>

namespace tenter {

namespace asio = boost::asio;

/// A coroutine on the caller's single-threaded `io_context`. To cancel one, emit
/// `asio::cancellation_type::terminal` on the signal that it was spawned with.
template <class T = void>
using Task = asio::awaitable<T>;

using Duration = std::chrono::steady_clock::duration;

/// Waits without blocking the loop. Throws `boost::system::system_error` when cancelled.
Task<> sleep_for(Duration duration);

namespace detail {
Task<> run_off_loop(std::function<void()> job);
}  // namespace detail

/// Runs blocking `work` on a small pool of threads, and returns its result or rethrows its
/// exception on the loop. Work that has started is awaited even after a cancellation, so it may
/// refer to the caller's locals.
template <class Work, class Result = std::invoke_result_t<Work&>>
Task<Result> off_loop(Work work) {
  if constexpr (std::is_void_v<Result>) {
    co_await detail::run_off_loop(std::ref(work));
  } else {
    std::optional<Result> result;
    co_await detail::run_off_loop([&] { result.emplace(work()); });
    co_return std::move(result).value();
  }
}

}  // namespace tenter
