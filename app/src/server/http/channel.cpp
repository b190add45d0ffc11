#include "server/http/channel.hpp"

#include <mutex>
#include <tuple>
#include <utility>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/ssl.hpp>
#include <fmt/format.h>

#include "program/exit_code.hpp"
#include "trust/fingerprint.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;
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

enum class Dates { any, current };

std::shared_ptr<asio::ssl::context> load_context(const fs::path& certificate, const fs::path& key,
                                                 Dates dates) {
  auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  context->set_password_callback([](auto... /*prompt*/) { return std::string{}; });
  try {
    context->use_certificate_chain_file(certificate);
    context->use_private_key_file(key, asio::ssl::context::pem);
    if (SSL_CTX_check_private_key(context->native_handle()) != 1)
      throw std::runtime_error{"they do not match"};
    const X509* leaf = SSL_CTX_get0_certificate(context->native_handle());
    if (dates == Dates::current && X509_cmp_current_time(X509_get0_notAfter(leaf)) < 0)
      throw std::runtime_error{"it has expired"};
  } catch (const std::runtime_error& error) {
    throw UsageError{
        fmt::format("cannot use the certificate {} with the key {} ({}). Give PEM files that "
                    "belong together, and a key without a passphrase.",
                    certificate.string(), key.string(), error.what())};
  }
  return context;
}

}  // namespace

struct ChannelMaker::Tls {
  Tls(fs::path certificate_file, fs::path key_file)
      : certificate{std::move(certificate_file)}, key{std::move(key_file)} {}

  std::string digests() { return certificate_watch.digest() + key_watch.digest(); }

  fs::path certificate;
  fs::path key;
  FileWatch certificate_watch{certificate};
  FileWatch key_watch{key};
  /// Of the files when they were last loaded, well or not; and at the last look.
  std::string tried = digests();
  std::string seen = tried;

  std::mutex mutex;
  /// A connection keeps OpenSSL's own reference to the one that it began with.
  std::shared_ptr<asio::ssl::context> context = load_context(certificate, key, Dates::any);
};

ChannelMaker::ChannelMaker(const fs::path& certificate, const fs::path& key) {
  if (!certificate.empty() || !key.empty()) tls_ = std::make_shared<Tls>(certificate, key);
}

std::unique_ptr<Channel> ChannelMaker::make(Socket socket) const {
  if (!tls_) return std::make_unique<StreamChannel<Socket>>(std::move(socket));
  const std::scoped_lock lock{tls_->mutex};
  return std::make_unique<StreamChannel<TlsStream>>(std::move(socket), *tls_->context);
}

bool ChannelMaker::reread() {
  if (!tls_) return false;
  // A chain that is cut off between two certificates would load, so its writer gets time to finish.
  const std::string now = tls_->digests();
  if (std::exchange(tls_->seen, now) != now || std::exchange(tls_->tried, now) == now) return false;
  auto context = load_context(tls_->certificate, tls_->key, Dates::current);
  const std::scoped_lock lock{tls_->mutex};
  tls_->context.swap(context);
  return true;
}

}  // namespace tenter::app
