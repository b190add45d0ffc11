#include "assembly/small_pools.hpp"

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "async/virtual_time.hpp"

namespace tenter {
namespace {

constexpr std::size_t pool_threads = 2;

Task<> perform(std::function<void()> job) {
  job();
  co_return;
}

Task<> perform_on(asio::thread_pool& pool, std::function<void()> job) {
  const OutsideWork outside_work;
  co_await asio::co_spawn(
      asio::any_io_executor{pool.get_executor()}, perform(std::move(job)),
      asio::bind_cancellation_slot(asio::cancellation_slot{}, asio::use_awaitable));
}

}  // namespace

Task<> run_in_small_pool(std::function<void()> job) {
  static asio::thread_pool pool{pool_threads};
  return perform_on(pool, std::move(job));
}

Task<> run_in_workspace_pool(std::function<void()> job) {
  static asio::thread_pool pool{pool_threads};
  return perform_on(pool, std::move(job));
}

}  // namespace tenter
