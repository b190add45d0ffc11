#pragma once

#include <array>
#include <memory>
#include <span>

#include <boost/asio/ip/tcp.hpp>

#include <tenter/io/task.hpp>

#include "http/receiver.hpp"

namespace tenter {

class TlsClient;
class TlsContext;

/// A client's TCP connection, with or without TLS.
class Connection {
 public:
  using Error = boost::system::error_code;

  explicit Connection(const asio::any_io_executor& executor);
  ~Connection();

  Task<Error> connect(asio::ip::tcp::endpoint address);

  /// Verifies the peer as `host`, and computes off the loop. Throws `HttpError`.
  Task<> start_tls(std::shared_ptr<TlsContext> context, std::string host);

  Task<Error> write(std::span<const asio::const_buffer> parts);

  /// Until `receiver` has enough or throws, or the stream ends with `asio::error::eof`. A
  /// cancellation closes the connection.
  Task<Error> read(Receiver& receiver);

  /// Fails whatever is pending.
  void close();
  [[nodiscard]] bool is_open() const { return socket_.is_open(); }
  /// Nothing has arrived since the last read, not even the stream's end.
  [[nodiscard]] bool is_quiet();

  [[nodiscard]] asio::execution_context& loop();

 private:
  template <class Handler>
  class Reading;
  class Unsent;

  Task<Error> shake_hands(TlsClient& tls);
  /// Gives `would_block` if the socket is full.
  Error send(Unsent& unsent);
  /// Passes on `count` bytes of `buffer_`, and what else is waiting.
  Error deliver(std::size_t count, Receiver& receiver);
  Error pass_on(std::string_view bytes, Receiver& receiver);

  asio::ip::tcp::socket socket_;
  std::unique_ptr<TlsClient> tls_;
  /// Room for one event of a stream, since thousands of connections wait with it. More than that is
  /// read onto the stack.
  std::array<char, 512> buffer_;
};

}  // namespace tenter
