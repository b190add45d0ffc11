#include "server/http/listener.hpp"

#include <charconv>
#include <utility>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/deferred.hpp>
#include <fmt/format.h>

#include "async/scope_exit.hpp"
#include "log/log.hpp"
#include "program/exit_code.hpp"
#include "program/spawn.hpp"

namespace tenter::app {
namespace {

using namespace std::chrono_literals;
using asio::ip::tcp;

/// Connections past the limit that are told so. Any more are just closed.
constexpr std::size_t max_turned_away = 32;
constexpr Duration accept_pause = 50ms;
constexpr Duration stop_patience = 3s;
/// The kernel lowers it to its own limit.
constexpr int backlog = 65'535;

std::pair<std::string, std::uint16_t> split_address(std::string_view address) {
  const auto colon = address.rfind(':');
  std::string_view host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  std::uint16_t port = 0;
  const auto [rest, error] = std::from_chars(address.begin() + (colon + 1), address.end(), port);
  if (colon == std::string_view::npos || host.empty() || host.find('/') != std::string_view::npos ||
      error != std::errc{} || rest != address.end()) {
    throw UsageError{
        fmt::format("cannot listen on \"{}\". Write HOST:PORT, such as 127.0.0.1:8080.", address)};
  }
  return {std::string{host}, port};
}

}  // namespace

Listener::Listener(asio::io_context& loop, const ListenOptions& options)
    : limits_{options.limits},
      channels_{options.tls_certificate, options.tls_key},
      acceptor_{loop} {
  const auto [host, port] = split_address(options.address);
  host_ = host;
  try {
    const tcp::endpoint endpoint =
        *tcp::resolver{loop}.resolve(host, std::to_string(port), tcp::resolver::passive).begin();
    acceptor_.open(endpoint.protocol());
    acceptor_.set_option(tcp::acceptor::reuse_address{true});
    acceptor_.bind(endpoint);
    acceptor_.listen(backlog);
  } catch (const boost::system::system_error& error) {
    throw UsageError{fmt::format("cannot listen on {} ({}). Give --listen another address.",
                                 options.address, error.code().message())};
  }
}

std::string Listener::url() const {
  const bool is_v6 = host_.find(':') != std::string::npos;
  return fmt::format("{}://{}:{}", channels_.is_secure() ? "https" : "http",
                     is_v6 ? '[' + host_ + ']' : host_, acceptor_.local_endpoint().port());
}

bool Listener::is_exposed() const {
  return !channels_.is_secure() && !acceptor_.local_endpoint().address().is_loopback();
}

void Listener::start(RequestHandler handler) {
  handler_ = std::move(handler);
  accepting_ = true;
  spawn(acceptor_.get_executor(), accept_all());
}

Task<> Listener::stop() {
  acceptor_.close();
  for (Connection* connection : connections_) connection->close_when_idle();
  const auto deadline = std::chrono::steady_clock::now() + stop_patience;
  while (accepting_ || !connections_.empty()) {
    if (std::chrono::steady_clock::now() >= deadline) {
      for (Connection* connection : connections_) connection->close();
    }
    co_await sleep_for(5ms);
  }
}

Task<> Listener::accept_all() {
  for (bool was_failing = false; acceptor_.is_open();) {
    auto [error, socket] = co_await acceptor_.async_accept(asio::as_tuple(asio::deferred));
    if (!acceptor_.is_open()) break;
    if (error) {
      // Out of descriptors, most likely. The kernel keeps the client waiting meanwhile.
      if (!std::exchange(was_failing, true))
        log_error("cannot accept a connection ({}); trying again", error.message());
      co_await sleep_for(accept_pause);
      continue;
    }
    was_failing = false;
    const bool has_room = connections_.size() < limits_.max_connections || close_longest_idle();
    if (!has_room && connections_.size() >= limits_.max_connections + max_turned_away) continue;
    auto connection = std::make_shared<Connection>(channels_.make(std::move(socket)), limits_);
    connections_.insert(connection.get());
    spawn(acceptor_.get_executor(), serve(std::move(connection), has_room));
  }
  accepting_ = false;
}

bool Listener::close_longest_idle() {
  Connection* longest = *std::ranges::min_element(connections_, {}, &Connection::idle_since);
  if (longest->idle_since() > std::chrono::steady_clock::now()) return false;
  longest->close_when_idle();
  return true;
}

Task<> Listener::serve(std::shared_ptr<Connection> connection, bool has_room) {
  const ScopeExit listed{[&] { connections_.erase(connection.get()); }};
  if (has_room) {
    co_await connection->serve(handler_);
  } else {
    co_await connection->turn_away({503, "too many connections; try again shortly", 1s});
  }
}

}  // namespace tenter::app
