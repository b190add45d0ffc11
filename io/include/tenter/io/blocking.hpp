#pragma once

#include <tenter/io/task.hpp>

namespace tenter {

namespace detail {
Task<> run_on_own_thread(std::function<void()> job);
}  // namespace detail

/// Like `off_loop`, for work that is sure to end soon, such as reading a local file. It runs on the
/// few threads that Tenter's tools and guards use, which hanging `off_loop` work cannot occupy.
template <class Work>
Task<std::invoke_result_t<Work&>> blocking(Work work) {
  return detail::run_on(detail::run_on_own_thread, std::move(work));
}

}  // namespace tenter
