#pragma once

#include <functional>

#include <tenter/io/task.hpp>

namespace tenter {

Task<> run_in_small_pool(std::function<void()> job);
Task<> run_in_workspace_pool(std::function<void()> job);

/// Like `off_loop`, on a few threads: a burst of sessions would otherwise start hundreds, and they
/// would crowd out the loop.
template <class Work>
Task<std::invoke_result_t<Work&>> in_small_pool(Work work) {
  return detail::run_on(run_in_small_pool, std::move(work));
}

/// For work under the workspace root. If that mount stalls, the other work goes on, such as taking
/// up a key's revocation.
template <class Work>
Task<std::invoke_result_t<Work&>> in_workspace_pool(Work work) {
  return detail::run_on(run_in_workspace_pool, std::move(work));
}

}  // namespace tenter
