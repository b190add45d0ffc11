#include "program/loop_threads.hpp"

#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <ranges>
#include <thread>
#include <vector>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>

#include "async/scope_exit.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;

/// The lowest `cpu.max` from this process's cgroup up, in whole cores.
std::size_t cores_by_quota() {
  std::size_t cores = SIZE_MAX;
  std::ifstream memberships{"/proc/self/cgroup"};
  for (std::string line; std::getline(memberships, line);) {
    if (!line.starts_with("0::/")) continue;
    for (fs::path group = line.substr(4);; group = group.parent_path()) {
      std::size_t quota = 0;
      std::size_t period = 0;
      if (std::ifstream{"/sys/fs/cgroup" / group / "cpu.max"} >> quota >> period && period > 0)
        cores = std::min(cores, (quota + period - 1) / period);
      if (!group.has_relative_path()) break;
    }
  }
  return cores;
}

void keep_running(asio::io_context& loop, asio::io_context& first) {
  const auto stays = asio::make_work_guard(loop);
  try {
    loop.run();
  } catch (...) {
    asio::post(first, [failure = std::current_exception()] { std::rethrow_exception(failure); });
  }
}

}  // namespace

std::size_t usable_cores() {
  cpu_set_t allowed;
  const std::size_t cores = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
                                ? static_cast<std::size_t>(CPU_COUNT(&allowed))
                                : std::thread::hardware_concurrency();
  return std::max<std::size_t>(std::min(cores, cores_by_quota()), 1);
}

void run_loops(std::deque<asio::io_context>& loops, Task<> task) {
  asio::io_context& first = loops.front();
  std::vector<std::jthread> threads;
  const ScopeExit stop{[&] {
    for (asio::io_context& loop : loops) loop.stop();
  }};
  for (asio::io_context& loop : loops | std::views::drop(1))
    threads.emplace_back(keep_running, std::ref(loop), std::ref(first));

  std::optional<std::exception_ptr> ending;
  asio::co_spawn(first, std::move(task),
                 [&](std::exception_ptr error) { ending = std::move(error); });
  while (!ending) first.run_one();
  if (*ending) std::rethrow_exception(*ending);
}

}  // namespace tenter::app
