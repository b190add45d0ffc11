#pragma once

#include <memory>
#include <set>
#include <string>

#include <boost/asio/io_context.hpp>

#include "server/http/connection.hpp"

namespace tenter::app {

/// Accepts connections, and owns them.
class Listener {
 public:
  /// Blocks to look the host up. Throws `UsageError`.
  Listener(asio::io_context& loop, const ListenOptions& options);

  /// As given, without brackets.
  [[nodiscard]] const std::string& host() const { return host_; }
  [[nodiscard]] std::string url() const;
  /// Whether keys would cross a network in the clear.
  [[nodiscard]] bool is_exposed() const;
  [[nodiscard]] std::size_t connections() const { return connections_.size(); }

  void start(RequestHandler handler);
  /// Lets the responses that are under way finish, for a while.
  Task<> stop();

 private:
  Task<> accept_all();
  bool close_longest_idle();
  Task<> serve(std::shared_ptr<Connection> connection, bool has_room);

  HttpLimits limits_;
  ChannelMaker channels_;
  std::string host_;
  asio::ip::tcp::acceptor acceptor_;
  RequestHandler handler_;
  std::set<Connection*> connections_;
  bool accepting_ = false;
};

}  // namespace tenter::app
