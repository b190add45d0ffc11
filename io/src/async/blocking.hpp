#pragma once

#include <tenter/io/blocking.hpp>

namespace tenter {

Task<> run_on_computing_thread(std::function<void()> job);

/// For work that never waits, on so few threads that a burst of it leaves the loop a core.
template <class Work>
Task<std::invoke_result_t<Work&>> computing(Work work) {
  return detail::run_on(run_on_computing_thread, std::move(work));
}

}  // namespace tenter
