#pragma once

#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/this_coro.hpp>

#include <tenter/io/clock.hpp>

namespace tenter {

namespace asio = boost::asio;

/// A coroutine on the caller's single-threaded `io_context`. To cancel one, emit
/// `asio::cancellation_type::terminal` on the signal that it was spawned with.
template <class T = void>
using Task = asio::awaitable<T>;

/// Waits without blocking the loop. Throws `boost::system::system_error` when cancelled.
Task<> sleep_for(Duration duration);

namespace detail {

/// `BOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE` changes Asio's layout. A program that sets it
/// otherwise than Tenter's build did fails to link here, and does not corrupt memory later.
template <int Size>
void asio_recycling_allocator_cache_size_must_match_tenters_build();
[[gnu::used]] inline constexpr auto* asio_layout_check =
    &asio_recycling_allocator_cache_size_must_match_tenters_build<
        BOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE>;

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
/// Throws `std::system_error`, without running `work`, if there is no thread and none can start.
template <class Work>
Task<std::invoke_result_t<Work&>> off_loop(Work work) {
  return detail::run_on(detail::run_on_user_thread, std::move(work));
}

}  // namespace tenter
