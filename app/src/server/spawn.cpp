#include "server/spawn.hpp"

#include <utility>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <spdlog/spdlog.h>

namespace tenter::app {
namespace {

constexpr std::size_t chore_threads = 2;

Task<> perform(std::function<void()> job) {
  job();
  co_return;
}

Task<> perform_on(asio::thread_pool& pool, std::function<void()> job) {
  return asio::co_spawn(
      asio::any_io_executor{pool.get_executor()}, perform(std::move(job)),
      asio::bind_cancellation_slot(asio::cancellation_slot{}, asio::use_awaitable));
}

}  // namespace

void spawn(const asio::any_io_executor& executor, Task<> task) {
  asio::co_spawn(executor, std::move(task), [](const std::exception_ptr& failure) {
    try {
      if (failure) std::rethrow_exception(failure);
    } catch (const std::exception& error) {
      spdlog::error("{}", error.what());
    }
  });
}

Task<> run_as_chore(std::function<void()> job) {
  static asio::thread_pool pool{chore_threads};
  return perform_on(pool, std::move(job));
}

Task<> run_as_workspace_chore(std::function<void()> job) {
  static asio::thread_pool pool{chore_threads};
  return perform_on(pool, std::move(job));
}

}  // namespace tenter::app
