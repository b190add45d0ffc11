#pragma once

#include <functional>

#include <boost/asio/any_io_executor.hpp>

#include <tenter/io/task.hpp>

namespace tenter::app {

/// Starts a task whose owner waits for it by other means. An exception is logged.
void spawn(const asio::any_io_executor& executor, Task<> task);

Task<> run_as_chore(std::function<void()> job);
Task<> run_as_workspace_chore(std::function<void()> job);

/// Like `off_loop`, on a few threads: a burst of sessions would otherwise start hundreds, and they
/// would crowd out the loop.
template <class Work>
Task<std::invoke_result_t<Work&>> chore(Work work) {
  return detail::run_on(run_as_chore, std::move(work));
}

/// For work under the workspace root. If that mount stalls, the other chores go on, such as taking
/// up a key's revocation.
template <class Work>
Task<std::invoke_result_t<Work&>> workspace_chore(Work work) {
  return detail::run_on(run_as_workspace_chore, std::move(work));
}

}  // namespace tenter::app
