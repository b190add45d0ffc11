#pragma once

#include <boost/asio/ip/tcp.hpp>

#include "proxy/proxy_server.hpp"

namespace tenter {

/// One end of a proxied connection. Its tasks throw if the connection fails, or on a cancellation.
class Peer {
 public:
  Peer(const asio::any_io_executor& executor, Descriptor socket = {});

  /// Tries the addresses in turn. Gives false if none answers.
  Task<bool> dial(const std::vector<std::string>& addresses, std::uint16_t port);

  /// Adds to `unread`.
  Task<> read_more();
  Task<std::string> read_bytes(std::size_t count);
  /// With the `end`.
  Task<std::string> read_through(std::string_view end);
  Task<> write(std::string_view bytes);

  /// Passes all that it sends on to `other`, and then the end of it.
  Task<> copy_to(Peer& other);
  void end_writing();

  std::string unread;

 private:
  asio::ip::tcp::socket socket_;
};

/// Runs both until they have ended. `download` may go on after `upload` has failed, since a server
/// can answer a request that it has not read.
Task<> run_both_ways(Task<> upload, Task<> download);

}  // namespace tenter
