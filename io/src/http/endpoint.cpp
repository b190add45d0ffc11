#include "http/endpoint.hpp"

#include <algorithm>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/container/small_vector.hpp>
#include <fmt/format.h>

#include <tenter/io/semaphore.hpp>
#include <tenter/io/time_text.hpp>

#include "async/virtual_time.hpp"
#include "async/watchdog.hpp"
#include "http/address_book.hpp"
#include "http/connection_pool.hpp"
#include "http/proxy.hpp"
#include "http/response_parser.hpp"
#include "http/tls.hpp"

namespace tenter {
namespace {

using Kind = HttpError::Kind;
using Bytes = std::span<const asio::const_buffer>;

/// How long the end of a body is awaited, for the connection's sake, once its reader is satisfied.
constexpr Duration linger = std::chrono::milliseconds{200};
/// The rest of a burst waits, holds no buffers meanwhile, and then has a ticket to resume with.
constexpr std::size_t max_handshakes = 128;

void append_header(std::string& head, std::string_view name, std::string_view value) {
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; };
  if (name.empty() || name.find_first_of(": \t") != std::string_view::npos ||
      std::ranges::any_of(name, is_control) || std::ranges::any_of(value, is_control)) {
    throw std::invalid_argument{
        fmt::format("the {} header holds a line break or another character that HTTP forbids; "
                    "remove it",
                    name)};
  }
  if (!value.empty()) fmt::format_to(std::back_inserter(head), "{}: {}\r\n", name, value);
}

/// What follows the method, as far as all requests have it in common.
std::string request_head(const HttpEndpointOptions& options, const std::optional<Url>& proxy,
                         std::string_view path) {
  Url url = options.url;
  url.path = path;
  const bool forwarded = proxy && !url.secure;
  std::string head =
      fmt::format(" {}{} HTTP/1.1\r\n", forwarded ? "http://" + url.authority() : "", url.target());
  append_header(head, "Host", url.authority());
  const auto names_agent = [](const auto& header) {
    return boost::iequals(header.first, "User-Agent");
  };
  if (std::ranges::none_of(options.headers, names_agent))
    append_header(head, "User-Agent", "tenter");
  append_header(head, "Authorization", url.credentials);
  if (forwarded) append_header(head, "Proxy-Authorization", proxy->credentials);
  for (const auto& [name, value] : options.headers) append_header(head, name, value);
  return head;
}

std::string rest_of_head(const HttpRequest& request) {
  std::string rest;
  for (const auto& [name, value] : request.headers) append_header(rest, name, value);
  if (request.method != "POST" && request.body.empty()) return rest + "\r\n";
  std::size_t size = 0;
  for (const std::string_view part : request.body) size += part.size();
  return rest + "Content-Length: " + std::to_string(size) + "\r\n\r\n";
}

class TunnelReply final : public Receiver, ResponseReader {
 public:
  void receive(std::string_view bytes) override { parser_.feed(bytes); }

  unsigned status = 0;

 private:
  void on_head(const ResponseHead& head) override {
    status = head.status();
    has_enough = true;
  }
  void on_body(std::string_view /*bytes*/) override {}
  [[nodiscard]] bool satisfied() const override { return has_enough; }

  ResponseParser parser_{*this};
};

/// One response on its way, under the idle and total timeouts.
class Incoming final : public Receiver {
 public:
  Incoming(const asio::any_io_executor& executor, const HttpEndpointOptions& options,
           const HttpRequest& request, Connection& connection, ResponseReader& reader)
      : total_timeout{std::min(request.timeout, options.total_timeout)},
        limit{deadline_after(total_timeout)},
        watchdog{executor, std::min(limit, deadline_after(options.idle_timeout)),
                 [&connection] { connection.close(); }},
        parser{reader, request.method == "HEAD"},
        idle_timeout_{options.idle_timeout},
        reader_{reader} {}

  void receive(std::string_view bytes) override {
    has_begun = true;
    parser.feed(bytes);
    has_enough = parser.done();
    if (has_enough) return;
    if (reader_.satisfied()) limit = std::min(limit, deadline_after(linger));
    watchdog.move_to(std::min(limit, deadline_after(idle_timeout_)));
  }

  bool has_begun = false;
  Duration total_timeout;
  Deadline limit;
  Watchdog watchdog;
  ResponseParser parser;

 private:
  Duration idle_timeout_;
  ResponseReader& reader_;
};

}  // namespace

class HttpEndpoint::Impl {
 public:
  explicit Impl(HttpEndpointOptions options)
      : options_{std::move(options)},
        proxy_{options_.route ? options_.route->proxy : proxy_for(options_.url)},
        head_{request_head(options_, proxy_, options_.url.path)},
        addresses_{first_hop().host, first_hop().port},
        tls_{options_.url.secure ? make_tls_context(options_.ca_file) : nullptr} {}

  ConnectionPool& pool() { return *pool_; }

  Task<> send(HttpRequest request, ResponseReader& reader) {
    const OutsideWork outside_work;
    std::string rest = rest_of_head(request);
    std::string_view head = head_;
    if (!request.path.empty()) {
      rest.insert(0, request_head(options_, proxy_, request.path));
      head = {};
    }
    boost::container::small_vector<asio::const_buffer, 8> parts{
        asio::buffer(request.method), asio::buffer(head), asio::buffer(rest)};
    for (const std::string_view part : request.body) parts.emplace_back(part.data(), part.size());
    const Bytes bytes{parts.data(), parts.size()};

    const auto executor = co_await asio::this_coro::executor;
    // A server may close an idle connection at any time, so silence on one proves nothing.
    auto idle = pool_->take(asio::query(executor, asio::execution::context));
    if (idle && request.may_repeat) {
      if (co_await exchange(std::move(idle), request, bytes, reader)) co_return;
      idle = nullptr;
    }
    if (!idle || !idle->is_quiet()) idle = co_await connect();
    if (!co_await exchange(std::move(idle), request, bytes, reader)) {
      throw HttpError{Kind::transient,
                      fmt::format("{} closed the connection without answering; check the server's "
                                  "log, and whether the URL should be https",
                                  peer())};
    }
  }

 private:
  [[nodiscard]] const Url& first_hop() const { return proxy_ ? *proxy_ : options_.url; }

  [[nodiscard]] std::string peer() const {
    return (proxy_ ? "the proxy " : "") + first_hop().host_and_port();
  }

  Task<std::unique_ptr<Connection>> connect() {
    const auto executor = co_await asio::this_coro::executor;
    const Deadline deadline = deadline_after(options_.connect_timeout);
    const auto handshakes = handshakes_;  // The frame may outlive this endpoint.
    Semaphore::Permit permit;
    if (tls_) permit = co_await handshakes->acquire(deadline);
    if (tls_ && !permit) throw_unreachable("timed out");
    auto connection = std::make_unique<Connection>(executor);
    co_await reach_any(co_await find_addresses(deadline), *connection, deadline);
    if (tls_) {
      const Watchdog watchdog{executor, deadline, [&] { connection->close(); }};
      if (proxy_) co_await open_tunnel(*connection);
      co_await connection->start_tls(tls_, options_.url.host);
    }
    co_return connection;
  }

  Task<AddressBook::Addresses> find_addresses(Deadline deadline) {
    if (!options_.route) co_return co_await addresses_.find(deadline);
    AddressBook::Addresses checked;
    for (const std::string& address : options_.route->addresses)
      checked.emplace_back(asio::ip::make_address(address), first_hop().port);
    co_return checked;
  }

  Task<> reach_any(AddressBook::Addresses addresses, Connection& connection, Deadline deadline) {
    const auto executor = co_await asio::this_coro::executor;
    std::string cause;
    for (auto left = std::ssize(addresses); const auto& address : addresses) {
      // Each gets its share of the time, so that a dead IPv6 route leaves some for IPv4.
      const Watchdog watchdog{executor, deadline_after((deadline - Clock::now()) / left--),
                              [&] { connection.close(); }};
      const auto error = co_await connection.connect(address);
      if (!error) co_return;
      cause = watchdog.expired() ? "timed out" : error.message();
    }
    throw_unreachable(cause);
  }

  [[noreturn]] void throw_unreachable(std::string_view cause) const {
    throw HttpError{Kind::transient,
                    fmt::format("cannot connect to {} ({}); check that the server is running and "
                                "that the {} is right",
                                peer(), cause, proxy_ ? "proxy variable" : "URL")};
  }

  Task<> open_tunnel(Connection& connection) {
    const std::string origin = options_.url.host_and_port();
    std::string request = fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n", origin);
    append_header(request, "Proxy-Authorization", proxy_->credentials);
    request += "\r\n";
    const asio::const_buffer bytes = asio::buffer(request);
    co_await connection.write({&bytes, 1});

    TunnelReply reply;
    co_await connection.read(reply);
    if (reply.status / 100 == 2) co_return;
    throw HttpError{
        reply.status / 100 == 4 ? Kind::permanent : Kind::transient,
        fmt::format("{} opened no tunnel to {} ({}); check HTTPS_PROXY and its credentials", peer(),
                    origin, reply.has_enough ? fmt::format("HTTP {}", reply.status) : "no answer")};
  }

  /// Returns false if the connection ended before the first byte of a response.
  Task<bool> exchange(std::unique_ptr<Connection> connection, const HttpRequest& request,
                      Bytes bytes, ResponseReader& reader) {
    Incoming response{co_await asio::this_coro::executor, options_, request, *connection, reader};
    if (request.was_sent) *request.was_sent = true;
    // A server that refuses a request may answer and hang up early, so read even after a failure.
    co_await connection->write(bytes);
    const auto error = co_await connection->read(response);
    if (!error) {
      if (response.parser.reusable() && connection->is_open())
        pool_->put_back(std::move(connection));
      co_return true;
    }
    if (error == asio::error::eof) response.parser.feed_end();
    if (response.parser.done() || reader.satisfied()) co_return true;
    if (!response.has_begun && !response.watchdog.expired()) co_return false;
    throw HttpError{Kind::transient, describe_break(response, error)};
  }

  [[nodiscard]] std::string describe_break(const Incoming& response,
                                           const boost::system::error_code& error) const {
    if (!response.watchdog.expired()) {
      return fmt::format("the connection to {} broke during the answer ({})", peer(),
                         error.message());
    }
    if (Clock::now() >= response.limit) {
      return fmt::format("{} did not finish its answer in {}", peer(),
                         duration_text(response.total_timeout));
    }
    return fmt::format("{} sent nothing for {}; check the server, or raise the idle timeout",
                       peer(), duration_text(options_.idle_timeout));
  }

  HttpEndpointOptions options_;
  std::optional<Url> proxy_;
  std::string head_;
  AddressBook addresses_;
  std::shared_ptr<TlsContext> tls_;
  std::shared_ptr<Semaphore> handshakes_ =
      std::make_shared<Semaphore>(max_handshakes, Semaphore::HookClock::pauses);
  std::shared_ptr<ConnectionPool> pool_ = std::make_shared<ConnectionPool>();
};

HttpEndpoint::HttpEndpoint(HttpEndpointOptions options)
    : impl_{std::make_unique<Impl>(std::move(options))} {}

HttpEndpoint::~HttpEndpoint() = default;

void HttpEndpoint::close_stale_connections() {
  impl_->pool().drop_stale();
}

Task<> HttpEndpoint::send(HttpRequest request, ResponseReader& reader) {
  return impl_->send(request, reader);
}

}  // namespace tenter
