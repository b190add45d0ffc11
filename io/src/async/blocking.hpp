#pragma once

#include <tenter/io/task.hpp>

namespace tenter {

Task<> run_on_own_thread(std::function<void()> job);
Task<> run_on_computing_thread(std::function<void()> job);

/// `off_loop` for Tenter's own work, on threads that no user's hook can occupy.
template <class Work>
Task<std::invoke_result_t<Work&>> blocking(Work work) {
  return detail::run_on(run_on_own_thread, std::move(work));
}

/// For work that never waits, on so few threads that a burst of it leaves the loop a core.
template <class Work>
Task<std::invoke_result_t<Work&>> computing(Work work) {
  return detail::run_on(run_on_computing_thread, std::move(work));
}

}  // namespace tenter
