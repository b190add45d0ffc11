#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <set>
#include <string>

#include <boost/asio/io_context.hpp>

#include "server/http/connection.hpp"

namespace tenter::app {

/// Accepts connections on one loop, gives them in turn to the loops that serve them, and owns them.
class Listener {
 public:
  /// Blocks to look the host up. Throws `UsageError`.
  Listener(asio::io_context& loop, const ListenOptions& options);

  /// As given, without brackets.
  [[nodiscard]] const std::string& host() const { return host_; }
  [[nodiscard]] std::string url() const;
  /// Whether keys would cross a network in the clear.
  [[nodiscard]] bool is_exposed() const;
  [[nodiscard]] std::size_t connections() const { return connections_; }
  /// As `ChannelMaker::reread`.
  bool reread_certificate() { return channels_.reread(); }

  /// `handler` is called on `loop`. Add at least one before the start.
  void add_loop(asio::any_io_executor loop, RequestHandler handler);
  void start();
  /// Lets the responses that are under way finish, for a while.
  Task<> stop();

 private:
  struct Loop {
    asio::any_io_executor executor;
    RequestHandler handler;
    /// Used only on that loop.
    std::set<Connection*> connections;
  };

  Task<> accept_all();
  Task<bool> close_longest_idle();
  void adopt(Loop& loop, Socket socket, bool has_room);
  Task<> serve(Loop& loop, std::shared_ptr<Connection> connection, bool has_room);
  void tell_connections(void (Connection::*action)());

  HttpLimits limits_;
  ChannelMaker channels_;
  std::string host_;
  asio::ip::tcp::acceptor acceptor_;
  std::deque<Loop> loops_;
  std::atomic<std::size_t> connections_ = 0;
  bool accepting_ = false;
};

}  // namespace tenter::app
