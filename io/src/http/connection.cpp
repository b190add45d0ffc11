#include "http/connection.hpp"

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <fmt/format.h>
#include <openssl/x509v3.h>

#include "http/http_error.hpp"

namespace tenter {
namespace {

using boost::system::error_code;
using Kind = HttpError::Kind;

constexpr auto as_values = asio::as_tuple(asio::use_awaitable);

/// Makes the handshake fail unless the certificate is for `host`.
void expect_peer(SSL* ssl, std::string& host) {
  X509_VERIFY_PARAM* check = ::SSL_get0_param(ssl);
  if (::X509_VERIFY_PARAM_set1_ip_asc(check, host.c_str()) == 1) return;
  ::X509_VERIFY_PARAM_set_hostflags(check, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (::SSL_set1_host(ssl, host.c_str()) != 1 || SSL_set_tlsext_host_name(ssl, host.data()) != 1) {
    throw HttpError{Kind::permanent, fmt::format("{} is not a valid name for a TLS server", host)};
  }
}

}  // namespace

TlsContext make_tls_context(const std::filesystem::path& ca_file) {
  auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_client);
  SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  context->set_verify_mode(asio::ssl::verify_peer);
  try {
    ca_file.empty() ? context->set_default_verify_paths() : context->load_verify_file(ca_file);
  } catch (const boost::system::system_error& error) {
    throw std::invalid_argument{
        fmt::format("cannot load certificates from {} ({}); name a PEM file", ca_file.string(),
                    error.code().message())};
  }
  return context;
}

struct Connection::Tls {
  Tls(asio::ip::tcp::socket& socket, asio::ssl::context& context) : stream{socket, context} {}

  asio::ssl::stream<asio::ip::tcp::socket&> stream;
};

Connection::Connection(const asio::any_io_executor& executor) : socket_{executor} {}

Connection::~Connection() = default;

Task<error_code> Connection::connect(asio::ip::tcp::endpoint address) {
  auto [error] = co_await socket_.async_connect(address, as_values);
  if (!error) std::ignore = socket_.set_option(asio::ip::tcp::no_delay{true}, error);
  if (error) close();
  co_return error;
}

Task<> Connection::start_tls(TlsContext context, std::string host) {
  tls_ = std::make_unique<Tls>(socket_, *context);
  SSL* ssl = tls_->stream.native_handle();
  expect_peer(ssl, host);
  const auto [error] =
      co_await tls_->stream.async_handshake(asio::ssl::stream_base::client, as_values);
  if (!error) co_return;

  if (const long verdict = ::SSL_get_verify_result(ssl); verdict != X509_V_OK) {
    throw HttpError{Kind::permanent,
                    fmt::format("the TLS certificate of {} is not trusted ({}); check the URL, or "
                                "set SSL_CERT_FILE to the certificate of your own authority",
                                host, ::X509_verify_cert_error_string(verdict))};
  }
  const bool refused = error.category() == asio::error::get_ssl_category();
  throw HttpError{refused ? Kind::permanent : Kind::transient,
                  fmt::format("the TLS handshake with {} failed ({}); check whether the URL should "
                              "be http",
                              host, error.message())};
}

Task<Connection::Transfer> Connection::write(std::span<const asio::const_buffer> parts) {
  if (tls_) return asio::async_write(tls_->stream, parts, as_values);
  return asio::async_write(socket_, parts, as_values);
}

Task<Connection::Transfer> Connection::read() {
  if (tls_) return tls_->stream.async_read_some(asio::buffer(buffer_), as_values);
  return socket_.async_read_some(asio::buffer(buffer_), as_values);
}

void Connection::close() {
  error_code ignored;
  std::ignore = socket_.close(ignored);
}

asio::execution_context& Connection::loop() {
  return asio::query(socket_.get_executor(), asio::execution::context);
}

bool Connection::is_end_of_stream(const error_code& error) {
  return error == asio::error::eof || error == asio::ssl::error::stream_truncated;
}

}  // namespace tenter
