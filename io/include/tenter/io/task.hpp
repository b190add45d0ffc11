#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/this_coro.hpp>

static_assert(BOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE == 8,
              "Tenter sets Asio's layout. Link the CMake target tenter::tenter, or compile every "
              "file that uses Asio with -DBOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE=8.");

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

using RunOnThread = Task<> (*)(std::function<void()> job);
Task<> run_on_user_thread(std::function<void()> job);

template <class Work, class Result = std::invoke_result_t<Work&>>
Task<Result> run_on(RunOnThread run, Work work) {
  if constexpr (std::is_void_v<Result>) {
    co_await run(std::ref(work));
  } else {
    std::optional<Result> result;
    co_await run([&] { result.emplace(work()); });
    co_return std::move(result).value();
  }
}

}  // namespace detail

/// Runs blocking `work` on another thread, and gives its result or rethrows its exception on the
/// loop. It is awaited even after a cancellation, so it may refer to the caller's locals, and the
/// loop's destructor waits for it. Tenter's own work has other threads, so `work` cannot starve it.
template <class Work>
Task<std::invoke_result_t<Work&>> off_loop(Work work) {
  return detail::run_on(detail::run_on_user_thread, std::move(work));
}

}  // namespace tenter
