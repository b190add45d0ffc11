#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <span>
#include <tuple>

#include <boost/asio/ip/tcp.hpp>

#include <tenter/io/task.hpp>

namespace boost::asio::ssl {
class context;  // NOLINT(readability-identifier-naming)
}  // namespace boost::asio::ssl

namespace tenter {

using TlsContext = std::shared_ptr<asio::ssl::context>;

/// Trusts `ca_file`, or the system's authorities if that is empty. Blocks while it reads them.
TlsContext make_tls_context(const std::filesystem::path& ca_file);

/// A client's TCP connection, with or without TLS. This is where Asio's SSL is compiled.
class Connection {
 public:
  using Transfer = std::tuple<boost::system::error_code, std::size_t>;

  explicit Connection(const asio::any_io_executor& executor);
  ~Connection();

  Task<boost::system::error_code> connect(asio::ip::tcp::endpoint address);

  /// Verifies the peer as `host`. Throws `HttpError`.
  Task<> start_tls(TlsContext context, std::string host);

  Task<Transfer> write(std::span<const asio::const_buffer> parts);

  /// Fills the start of `buffer()`.
  Task<Transfer> read();
  [[nodiscard]] const char* buffer() const { return buffer_.data(); }

  /// Fails whatever is pending.
  void close();

  [[nodiscard]] asio::execution_context& loop();

  /// Whether a read's error means that the peer has finished, rather than failed.
  static bool is_end_of_stream(const boost::system::error_code& error);

 private:
  struct Tls;

  asio::ip::tcp::socket socket_;
  std::unique_ptr<Tls> tls_;
  std::array<char, 8192> buffer_;
};

}  // namespace tenter
