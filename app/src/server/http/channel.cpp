#include "server/http/channel.hpp"

#include <tuple>
#include <utility>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/ssl.hpp>
#include <fmt/format.h>

#include "program/exit_code.hpp"

namespace tenter::app {
namespace {

using TlsStream = asio::ssl::stream<Socket>;

constexpr auto no_throw = asio::as_tuple(asio::deferred);

template <class Stream>
class StreamChannel final : public Channel {
 public:
  template <class... Context>
  explicit StreamChannel(Socket socket, Context&... context)
      : stream_{std::move(socket), context...} {}

  Task<bool> open() override {
    if constexpr (std::same_as<Stream, TlsStream>) {
      const auto [error] = co_await stream_.async_handshake(TlsStream::server, no_throw);
      if (error) co_return false;
    }
    co_return true;
  }

  Task<std::size_t> read_some(std::span<char> buffer) override {
    co_return std::get<1>(
        co_await stream_.async_read_some(asio::buffer(buffer.data(), buffer.size()), no_throw));
  }

  Task<std::size_t> write_some(std::string_view bytes) override {
    const auto [error, count] = co_await stream_.async_write_some(asio::buffer(bytes), no_throw);
    co_return error ? 0 : count;
  }

  /// Every response is framed, so TLS can do without its closing alert.
  void finish() override {
    boost::system::error_code gone;
    std::ignore = socket().shutdown(Socket::shutdown_send, gone);
  }

  Socket& socket() override {
    if constexpr (std::same_as<Stream, TlsStream>) {
      return stream_.next_layer();
    } else {
      return stream_;
    }
  }

 private:
  Stream stream_;
};

}  // namespace

struct ChannelMaker::Tls {
  asio::ssl::context context{asio::ssl::context::tls_server};
};

ChannelMaker::ChannelMaker(const std::filesystem::path& certificate,
                           const std::filesystem::path& key) {
  if (certificate.empty() && key.empty()) return;
  tls_ = std::make_shared<Tls>();
  asio::ssl::context& context = tls_->context;
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  context.set_password_callback([](auto... /*prompt*/) { return std::string{}; });
  try {
    context.use_certificate_chain_file(certificate);
    context.use_private_key_file(key, asio::ssl::context::pem);
    if (SSL_CTX_check_private_key(context.native_handle()) != 1)
      throw std::runtime_error{"they do not match"};
  } catch (const std::runtime_error& error) {
    throw UsageError{
        fmt::format("cannot use the certificate {} with the key {} ({}). Give PEM files that "
                    "belong together, and a key without a passphrase.",
                    certificate.string(), key.string(), error.what())};
  }
}

std::unique_ptr<Channel> ChannelMaker::make(Socket socket) const {
  if (tls_) return std::make_unique<StreamChannel<TlsStream>>(std::move(socket), tls_->context);
  return std::make_unique<StreamChannel<Socket>>(std::move(socket));
}

}  // namespace tenter::app
