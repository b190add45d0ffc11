#pragma once

#include <functional>

#include <tenter/io/files.hpp>
#include <tenter/io/task.hpp>

#include "http/url.hpp"
#include "proxy/destination.hpp"

// A forward proxy that leaves every decision to its owner. Await its tasks shielded; they end when
// they are cancelled, and throw nothing.
namespace tenter {

/// How a connection gets to its destination.
struct ProxyRoute {
  /// The only ones that are dialled, in this order. They are the next proxy's, if there is one.
  std::vector<std::string> addresses;
  std::optional<Url> next_proxy;
  /// Why it must not be made; usually empty.
  std::string refusal;
};

/// `is_tunnel` is false for a plain HTTP request.
using Router = std::function<Task<ProxyRoute>(Destination, bool is_tunnel)>;

/// Gives `serve` each client of a listening socket, and takes the next once that has returned.
Task<> accept_clients(Descriptor listener, std::function<Task<>(Descriptor)> serve);

/// Serves a client that speaks SOCKS5, or sends CONNECT or one plain HTTP request.
Task<> serve_proxy_client(Descriptor client, Router router);
/// Connects a client that knows of no proxy.
Task<> serve_forwarded_client(Descriptor client, Destination destination, Router router);
/// Reads up to an empty line, and sends what `answer` makes of that.
Task<> serve_question(Descriptor client, std::function<Task<std::string>(std::string)> answer);

}  // namespace tenter
