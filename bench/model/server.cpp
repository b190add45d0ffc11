// A scripted model on loopback, in all three APIs. It prints its URL, counts what it sees at
// /stats, and answers /hook as an HTTP hook with no objection.
#include <iostream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "../flags.hpp"
#include "../process.hpp"
#include "responder.hpp"

namespace bench {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using std::chrono::milliseconds;
using Request = http::request<http::string_body>;

constexpr std::size_t read_bytes = 65'536;

/// Beast's own `async_read` would take several times the CPU.
template <class Stream>
awaitable<Request> read_request(Stream& stream, boost::beast::flat_buffer& unread) {
  http::request_parser<http::string_body> parser;
  parser.body_limit(std::uint64_t{1} << 30U);
  parser.eager(true);
  while (!parser.is_done()) {
    unread.commit(co_await stream.async_read_some(unread.prepare(read_bytes), use_awaitable));
    boost::system::error_code error;
    unread.consume(parser.put(unread.data(), error));
    if (error && error != http::error::need_more) throw boost::system::system_error{error};
  }
  co_return parser.release();
}

/// Ends on a whole millisecond, as the timers of most servers do.
awaitable<void> pause(asio::steady_timer& timer, milliseconds length) {
  timer.expires_at(std::chrono::round<milliseconds>(std::chrono::steady_clock::now()) + length);
  return timer.async_wait(use_awaitable);
}

class Server {
 public:
  Server(asio::io_context& loop, const Flags& flags)
      : think_{flags.number("--think-ms")},
        gap_{flags.number("--gap-ms")},
        gather_{flags.number("--gather")},
        responder_{{flags.text("--tool"), flags.number("--steps")}, gap_.count() > 0},
        gathered_{loop, asio::steady_timer::time_point::max()} {
    if (const std::string& pem = flags.text("--tls"); !pem.empty()) {
      tls_.emplace(asio::ssl::context::tls_server).use_certificate_chain_file(pem);
      tls_->use_private_key_file(pem, asio::ssl::context::pem);
    }
  }

  /// Statistics stay on plain HTTP, at a port of their own if the model has TLS.
  awaitable<void> listen(tcp::acceptor acceptor, bool is_secure) {
    while (true) {
      tcp::socket socket = co_await acceptor.async_accept(use_awaitable);
      socket.set_option(tcp::no_delay{true});
      ++connections_;
      asio::co_spawn(acceptor.get_executor(),
                     is_secure ? serve_tls(std::move(socket)) : serve(std::move(socket)),
                     asio::detached);
    }
  }

 private:
  awaitable<void> serve_tls(tcp::socket socket) {
    asio::ssl::stream<tcp::socket> stream{std::move(socket), *tls_};
    co_await stream.async_handshake(asio::ssl::stream_base::server, use_awaitable);
    SSL* ssl = stream.native_handle();
    resumed_ += ::SSL_session_reused(ssl);
    tls_group_ = ::SSL_group_to_name(ssl, static_cast<int>(SSL_get_negotiated_group(ssl)));
    co_await serve(std::move(stream));
  }

  template <class Stream>
  awaitable<void> serve(Stream stream) {
    boost::beast::flat_buffer unread;
    asio::steady_timer timer{stream.get_executor()};
    while (true) {
      const auto response = route(co_await read_request(stream, unread));
      if (response->is_step) {
        peak_in_flight_ = std::max(peak_in_flight_, ++in_flight_);
        if (gather_ > 1) co_await gather();
        if (think_.count() > 0) co_await pause(timer, think_);
      }
      for (std::size_t i = 0; i < response->writes.size(); ++i) {
        if (i > 1) co_await pause(timer, gap_);
        co_await asio::async_write(stream, asio::buffer(response->writes[i]), use_awaitable);
      }
      if (response->is_step) --in_flight_;
    }
  }

  /// Holds the replies until enough of them are due.
  awaitable<void> gather() {
    boost::system::error_code released;
    if (++held_ % gather_ == 0) {
      gathered_.cancel();
    } else {
      co_await gathered_.async_wait(asio::redirect_error(use_awaitable, released));
    }
  }

  std::shared_ptr<const Response> route(const Request& request) {
    if (request.target() == "/stats") return json_response(200, stats());
    if (request.target() == "/hook") return json_response(200, boost::json::object{});
    ++requests_;
    request_bytes_ += std::ssize(request.body());
    try {
      if (request.target() != "/v1/chat/completions" && request.target() != "/v1/messages" &&
          request.target() != "/v1/responses")
        throw std::runtime_error{"no such route"};
      auto response = responder_.respond_to(request.body());
      finals_ += response->is_final ? 1 : 0;
      lost_text_ += response->lost_text ? 1 : 0;
      return response;
    } catch (const std::exception& error) {
      if (rejected_++ == 0) first_error_ = error.what();
      return json_response(400, {{"error", {{"message", error.what()}}}});
    }
  }

  [[nodiscard]] boost::json::value stats() const {
    return {{"requests", requests_},
            {"request_bytes", request_bytes_},
            {"finals", finals_},
            {"rejected", rejected_},
            {"first_error", first_error_},
            {"lost_text", lost_text_},
            {"connections", connections_},
            {"resumed", resumed_},
            {"tls_group", tls_group_ ? tls_group_ : ""},
            {"peak_in_flight", peak_in_flight_},
            {"cpu_ms", std::chrono::duration<double, std::milli>{cpu_time()}.count()}};
  }

  milliseconds think_;
  milliseconds gap_;
  long gather_;
  Responder responder_;
  asio::steady_timer gathered_;
  std::optional<asio::ssl::context> tls_;
  long held_ = 0;
  long in_flight_ = 0;

  long requests_ = 0;
  long request_bytes_ = 0;
  long finals_ = 0;
  long rejected_ = 0;
  std::string first_error_;
  long lost_text_ = 0;
  long connections_ = 0;
  long resumed_ = 0;
  const char* tls_group_ = nullptr;
  long peak_in_flight_ = 0;
};

void run(const Flags& flags) {
  asio::io_context loop{1};
  Server server{loop, flags};
  const auto listen = [&](bool is_secure) {
    tcp::acceptor acceptor{loop, {asio::ip::address_v4::loopback(), 0}};
    std::cout << (is_secure ? "https" : "http") << "://" << acceptor.local_endpoint() << "/v1 ";
    asio::co_spawn(loop, server.listen(std::move(acceptor), is_secure), rethrow);
  };
  if (!flags.text("--tls").empty()) listen(true);
  listen(false);
  std::cout << '\n' << std::flush;
  loop.run();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::run_main([&] {
    bench::run({{argv + 1, argv + argc},
                {{"--steps", "20"},
                 {"--tool", "lookup"},
                 {"--think-ms", "0"},  // before each reply
                 {"--gap-ms", "0"},    // between its events
                 {"--gather", "1"},
                 {"--tls", ""}}});  // a PEM file with a key and its certificates
  });
}
