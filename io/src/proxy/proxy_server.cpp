#include "proxy/proxy_server.hpp"

#include <arpa/inet.h>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/condition.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "log/log.hpp"
#include "proxy/peer.hpp"
#include "proxy/proxy_request.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

using namespace std::string_view_literals;

/// Of the space before a response's status.
constexpr std::size_t status_position = "HTTP/1.1"sv.size();
constexpr Duration shortage_pause = std::chrono::milliseconds{100};

/// The values are those of RFC 1928's replies.
enum class Status : char { connected = 0, refused = 2, unreachable = 4, unsupported = 7 };

/// One client's connection, and the one that is made for it.
class Relay {
 public:
  Relay(const asio::any_io_executor& executor, Descriptor client, Router router)
      : client_{executor, std::move(client)}, server_{executor}, router_{std::move(router)} {}

  Task<> serve_by_protocol() {
    co_await client_.read_more();
    if (client_.unread.starts_with('\x05')) co_return co_await serve_socks();
    const std::string head = co_await client_.read_through("\r\n\r\n");
    std::optional<ProxyRequest> request;
    try {
      request.emplace(head);
    } catch (const std::invalid_argument& mistake) {
      complaint_ = mistake.what();
    }
    if (request) co_return co_await serve_http(*request);
    co_await refuse_http("400 Bad Request");
  }

  Task<> forward_to(Destination destination) {
    if (co_await connect(destination.host, destination.port, true) == Status::connected)
      co_await tunnel();
  }

 private:
  Task<> serve_socks() {
    const std::string greeting = co_await client_.read_bytes(2);
    co_await client_.read_bytes(static_cast<std::uint8_t>(greeting[1]));
    co_await client_.write("\x05\0"sv);
    const std::string request = co_await client_.read_bytes(4);
    const std::string host = co_await read_socks_host(request[3]);
    const std::string digits = co_await client_.read_bytes(2);
    const auto port = static_cast<std::uint16_t>(static_cast<std::uint8_t>(digits[0]) << 8U |
                                                 static_cast<std::uint8_t>(digits[1]));
    Status status = Status::unsupported;
    if (request[1] == '\x01') status = co_await connect(host, port, true);
    std::string reply{"\x05\0\0\x01\0\0\0\0\0\0"sv};
    reply[1] = static_cast<char>(status);
    co_await client_.write(reply);
    if (status == Status::connected) co_await tunnel();
  }

  Task<std::string> read_socks_host(char kind) {
    if (kind == '\x03') {
      const std::string size = co_await client_.read_bytes(1);
      co_return co_await client_.read_bytes(static_cast<std::uint8_t>(size[0]));
    }
    const bool is_v4 = kind == '\x01';
    const std::string address = co_await client_.read_bytes(is_v4 ? 4 : 16);
    std::array<char, INET6_ADDRSTRLEN> text{};
    co_return ::inet_ntop(is_v4 ? AF_INET : AF_INET6, address.data(), text.data(), text.size());
  }

  Task<> serve_http(ProxyRequest& request) {
    const Status status =
        co_await connect(request.url().host, request.url().port, request.is_connect());
    if (status == Status::refused) co_return co_await refuse_http("403 Forbidden");
    if (status != Status::connected) co_return co_await refuse_http("502 Bad Gateway");
    if (request.is_connect()) {
      co_await client_.write("HTTP/1.1 200 Connection established\r\n\r\n");
      co_return co_await tunnel();
    }
    const std::string head = request.head_for(route_.next_proxy ? &*route_.next_proxy : nullptr);
    co_await server_.write(head);
    co_await run_both_ways(send_body(request), send_response());
  }

  /// It tells the client not to use the connection again, whatever the server would allow.
  Task<> send_response() {
    for (bool is_interim = true; is_interim;) {
      const std::string head = co_await server_.read_through("\r\n\r\n");
      is_interim = head.find(" 1") == status_position;
      std::string passed;
      for (const std::string_view line : lines_of(trimmed(head))) {
        const auto is = [&](const char* name) {
          return boost::algorithm::istarts_with(line, name);
        };
        if (!is("Connection:") && !is("Proxy-Connection:") && !is("Keep-Alive:"))
          passed += fmt::format("{}\r\n", trimmed(line));
      }
      passed += is_interim ? "\r\n" : "Connection: close\r\n\r\n";
      co_await client_.write(passed);
    }
    co_await server_.copy_to(client_);
  }

  Task<> send_body(ProxyRequest& request) {
    try {
      while (!request.is_complete()) {
        const std::string part = co_await client_.read_bytes(request.take_body(client_.unread));
        co_await server_.write(part);
        if (!request.is_complete()) co_await client_.read_more();
      }
      // Up to the client's end, or to a second request, which goes nowhere.
      if (client_.unread.empty()) co_await client_.read_more();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nothing more is sent
    }
    server_.end_writing();
  }

  Task<> refuse_http(std::string_view status) {
    const std::string response = fmt::format(
        "HTTP/1.1 {}\r\nConnection: close\r\nContent-Type: text/plain; charset=utf-8\r\n"
        "Content-Length: {}\r\n\r\n{}\n",
        status, complaint_.size() + 1, complaint_);
    co_await client_.write(response);
    client_.end_writing();
    // Closing with a body unread would reset the connection before the client has the reason.
    while (true) {
      client_.unread.clear();
      co_await client_.read_more();
    }
  }

  Task<Status> connect(const std::string& host, std::uint16_t port, bool is_tunnel) {
    const Destination destination{normal_host(host).value_or(""), port};
    complaint_ = "That is not the name of a host.";
    if (destination.host.empty()) co_return Status::refused;
    route_ = co_await shielded(router_(destination, is_tunnel));
    complaint_ = route_.refusal;
    if (!complaint_.empty()) co_return Status::refused;

    const std::optional<Url>& proxy = route_.next_proxy;
    complaint_ = fmt::format("{} {}.", proxy ? "The proxy of Tenter itself" : destination.text(),
                             route_.addresses.empty() ? "cannot be found" : "does not answer");
    if (proxy) port = proxy->port;
    if (!co_await server_.dial(route_.addresses, port)) co_return Status::unreachable;
    if (!proxy || !is_tunnel) co_return Status::connected;

    const std::string request = fmt::format(
        "CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", destination.text(),
        proxy->credentials.empty() ? "" : "Proxy-Authorization: " + proxy->credentials + "\r\n");
    co_await server_.write(request);
    const std::string answer = co_await server_.read_through("\r\n\r\n");
    complaint_ =
        "The proxy of Tenter itself answered: " + preview(answer.substr(0, answer.find('\r')));
    co_return answer.find(" 2") == status_position ? Status::connected : Status::unreachable;
  }

  Task<> tunnel() { return run_both_ways(client_.copy_to(server_), server_.copy_to(client_)); }

  Peer client_;
  Peer server_;
  Router router_;
  ProxyRoute route_;
  /// For an HTTP client whose request fails.
  std::string complaint_;
};

void note_failure() {
  log_debug("a proxied connection ended: {}", printable_line(current_exception_text()));
}

}  // namespace

Task<> accept_clients(Descriptor listener, std::function<Task<>(Descriptor)> serve) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  asio::posix::stream_descriptor socket{co_await asio::this_coro::executor, listener.release()};
  for (Condition pause; !is_cancelled(caller);) {
    Descriptor client{::accept4(socket.native_handle(), nullptr, nullptr, SOCK_CLOEXEC)};
    if (client) {
      co_await serve(std::move(client));
    } else if (errno == EAGAIN) {
      co_await socket.async_wait(asio::posix::stream_descriptor::wait_read,
                                 asio::as_tuple(asio::deferred));
    } else {
      co_await pause.wait(deadline_after(shortage_pause));
    }
  }
}

Task<> serve_proxy_client(Descriptor client, Router router) {
  try {
    Relay relay{co_await asio::this_coro::executor, std::move(client), std::move(router)};
    co_await interruptible(relay.serve_by_protocol());
  } catch (const std::exception&) {
    note_failure();
  }
}

Task<> serve_forwarded_client(Descriptor client, Destination destination, Router router) {
  try {
    Relay relay{co_await asio::this_coro::executor, std::move(client), std::move(router)};
    co_await interruptible(relay.forward_to(std::move(destination)));
  } catch (const std::exception&) {
    note_failure();
  }
}

Task<> serve_question(Descriptor client, std::function<Task<std::string>(std::string)> answer) {
  try {
    Peer peer{co_await asio::this_coro::executor, std::move(client)};
    std::string question = co_await interruptible(peer.read_through("\n\n"));
    const std::string reply = co_await answer(std::move(question));
    co_await interruptible(peer.write(reply));
  } catch (const std::exception&) {
    note_failure();
  }
}

}  // namespace tenter
