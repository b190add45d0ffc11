#pragma once

#include <tenter/io/blocking.hpp>

namespace tenter {

Task<> run_on_computing_thread(std::function<void()> job);
Task<> run_on_slow_thread(std::function<void()> job);

/// For work that never waits, on so few threads that a burst of it leaves the loop a core.
template <class Work>
Task<std::invoke_result_t<Work&>> computing(Work work) {
  return detail::run_on(run_on_computing_thread, std::move(work));
}

/// For file work that grows with a workspace. It has many threads, so that one tenant's large
/// workspaces hold up no other tenant.
template <class Work>
Task<std::invoke_result_t<Work&>> slow_blocking(Work work) {
  return detail::run_on(run_on_slow_thread, std::move(work));
}

}  // namespace tenter
