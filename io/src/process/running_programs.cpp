#include "process/running_programs.hpp"

#include <csignal>
#include <utility>

#include "process/process_table.hpp"

namespace tenter {

RunningPrograms& RunningPrograms::of(const asio::any_io_executor& executor) {
  return asio::use_service<RunningPrograms>(asio::query(executor, asio::execution::context));
}

void RunningPrograms::add(pid_t leader) {
  const std::scoped_lock lock{mutex_};
  leaders_.insert(leader);
}

void RunningPrograms::remove(pid_t leader) {
  const std::scoped_lock lock{mutex_};
  leaders_.erase(leader);
}

std::size_t RunningPrograms::kill_all() {
  const std::scoped_lock lock{mutex_};
  for (const pid_t leader : leaders_) {
    for (const pid_t pid : family_of(leader)) ::kill(pid, SIGKILL);
    kill_session(leader);
  }
  return std::exchange(leaders_, {}).size();
}

}  // namespace tenter
