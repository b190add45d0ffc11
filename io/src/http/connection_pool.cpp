#include "http/connection_pool.hpp"

#include <vector>

#include <boost/asio/execution_context.hpp>

namespace tenter {
namespace {

constexpr std::size_t max_idle_connections = 16'384;
/// Routers forget quiet connections without a word, and a request on one would hang.
constexpr Duration max_idle_time = std::chrono::seconds{60};

}  // namespace

/// Empties the pools of a loop that is going away, since a socket must not outlive its loop.
class ConnectionPool::Closer : public asio::execution_context::service {
 public:
  static inline asio::execution_context::id id;

  explicit Closer(asio::execution_context& loop) : service{loop} {}

  void adopt(std::weak_ptr<ConnectionPool> pool) {
    std::erase_if(pools_, [](const auto& known) { return known.expired(); });
    pools_.push_back(std::move(pool));
  }

 private:
  void shutdown() override {
    for (const auto& weak : pools_) {
      const auto pool = weak.lock();
      if (!pool || pool->loop_ != &context()) continue;
      pool->idle_.clear();
      pool->loop_ = nullptr;
    }
  }

  std::vector<std::weak_ptr<ConnectionPool>> pools_;
};

std::unique_ptr<Connection> ConnectionPool::take(asio::execution_context& loop) {
  drop_stale();
  if (idle_.empty() || loop_ != &loop) return nullptr;
  auto connection = std::move(idle_.back().connection);
  idle_.pop_back();
  return connection;
}

void ConnectionPool::put_back(std::unique_ptr<Connection> connection) {
  if (asio::execution_context& loop = connection->loop(); loop_ != &loop) {
    idle_.clear();
    loop_ = &loop;
    asio::use_service<Closer>(loop).adopt(weak_from_this());
  }
  if (idle_.size() == max_idle_connections) idle_.pop_front();
  idle_.push_back({std::move(connection), deadline_after(max_idle_time)});
}

void ConnectionPool::drop_stale() {
  const auto now = Clock::now();
  while (!idle_.empty() && idle_.front().expiry <= now) idle_.pop_front();
}

}  // namespace tenter
