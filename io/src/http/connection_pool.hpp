#pragma once

#include <deque>
#include <memory>

#include "async/clock.hpp"
#include "http/connection.hpp"

namespace tenter {

/// Idle connections to one server. The pool and the loop may be destroyed in either order.
class ConnectionPool : public std::enable_shared_from_this<ConnectionPool> {
 public:
  /// The most recently used connection on `loop`, or null.
  std::unique_ptr<Connection> take(asio::execution_context& loop);
  void put_back(std::unique_ptr<Connection> connection);
  void drop_stale();

 private:
  class Closer;
  struct Idle {
    std::unique_ptr<Connection> connection;
    Deadline expiry;
  };

  std::deque<Idle> idle_;
  asio::execution_context* loop_ = nullptr;
};

}  // namespace tenter
