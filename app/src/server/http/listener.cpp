#include "server/http/listener.hpp"

#include <charconv>
#include <utility>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/post.hpp>
#include <fmt/format.h>

#include "async/scope_exit.hpp"
#include "log/log.hpp"
#include "program/exit_code.hpp"
#include "program/loop_threads.hpp"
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
constexpr auto not_idle = std::chrono::steady_clock::time_point::max();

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

/// Gives since when the connection that has been idle the longest has been so.
Task<std::chrono::steady_clock::time_point> find_longest_idle(
    const std::set<Connection*>& connections, bool closes_it) {
  if (connections.empty()) co_return not_idle;
  Connection* longest = *std::ranges::min_element(connections, {}, &Connection::idle_since);
  const auto since = longest->idle_since();
  if (closes_it && since != not_idle) longest->close_when_idle();
  co_return since;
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

void Listener::add_loop(asio::any_io_executor loop, RequestHandler handler) {
  loops_.push_back({std::move(loop), std::move(handler)});
}

void Listener::start() {
  accepting_ = true;
  spawn(acceptor_.get_executor(), accept_all());
}

Task<> Listener::stop() {
  acceptor_.close();
  while (accepting_) co_await sleep_for(1ms);
  tell_connections(&Connection::close_when_idle);
  const auto deadline = std::chrono::steady_clock::now() + stop_patience;
  while (connections_ > 0) {
    if (std::chrono::steady_clock::now() >= deadline) tell_connections(&Connection::close);
    co_await sleep_for(5ms);
  }
}

void Listener::tell_connections(void (Connection::*action)()) {
  for (Loop& loop : loops_) {
    asio::post(loop.executor, [&loop, action] {
      for (Connection* connection : loop.connections) (connection->*action)();
    });
  }
}

Task<> Listener::accept_all() {
  bool was_failing = false;
  for (std::size_t turn = 0; acceptor_.is_open(); ++turn) {
    Loop& loop = loops_[turn % loops_.size()];
    Socket socket{loop.executor};
    const auto [error] = co_await acceptor_.async_accept(socket, asio::as_tuple(asio::deferred));
    if (!acceptor_.is_open()) break;
    if (error) {
      // Out of descriptors, most likely. The kernel keeps the client waiting meanwhile.
      if (!std::exchange(was_failing, true))
        log_error("cannot accept a connection ({}); trying again", error.message());
      co_await sleep_for(accept_pause);
      continue;
    }
    was_failing = false;
    bool has_room = connections_ < limits_.max_connections;
    if (!has_room) has_room = co_await close_longest_idle();
    if (!has_room && connections_ >= limits_.max_connections + max_turned_away) continue;
    ++connections_;
    asio::dispatch(loop.executor, [this, &loop, accepted = std::move(socket), has_room]() mutable {
      adopt(loop, std::move(accepted), has_room);
    });
  }
  accepting_ = false;
}

Task<bool> Listener::close_longest_idle() {
  const Loop* chosen = nullptr;
  auto earliest = not_idle;
  for (const Loop& loop : loops_) {
    const auto since = co_await run_on(loop.executor, find_longest_idle(loop.connections, false));
    if (since >= earliest) continue;
    earliest = since;
    chosen = &loop;
  }
  if (!chosen) co_return false;
  co_return co_await run_on(chosen->executor, find_longest_idle(chosen->connections, true)) !=
      not_idle;
}

void Listener::adopt(Loop& loop, Socket socket, bool has_room) {
  auto connection = std::make_shared<Connection>(channels_.make(std::move(socket)), limits_);
  loop.connections.insert(connection.get());
  spawn(loop.executor, serve(loop, std::move(connection), has_room));
}

Task<> Listener::serve(Loop& loop, std::shared_ptr<Connection> connection, bool has_room) {
  const ScopeExit listed{[&] {
    loop.connections.erase(connection.get());
    --connections_;
  }};
  if (has_room) {
    co_await connection->serve(loop.handler);
  } else {
    co_await connection->turn_away({503, "too many connections; try again shortly", 1s});
  }
}

}  // namespace tenter::app
