#include "http/tls.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include <boost/asio/error.hpp>
#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <tenter/io/http.hpp>

namespace tenter {
namespace {

using boost::system::error_code;
using Kind = HttpError::Kind;
using Session = std::unique_ptr<SSL_SESSION, decltype(&::SSL_SESSION_free)>;

/// OpenSSL spoils a connection's session when that is dropped, so none of them has the original.
Session copy_of(const SSL_SESSION* session) {
  return {::SSL_SESSION_dup(session), ::SSL_SESSION_free};
}

/// Empties this thread's queue of errors, which would confuse the next call.
std::string take_reason() {
  const unsigned long error = ::ERR_get_error();
  ::ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return std::generic_category().message(ERR_GET_REASON(error));
  const char* reason = ::ERR_reason_error_string(error);
  return reason ? reason : "no reason given";
}

/// Makes the handshake fail unless the certificate is for `host`.
void expect_peer(SSL* ssl, std::string& host) {
  X509_VERIFY_PARAM* check = ::SSL_get0_param(ssl);
  if (::X509_VERIFY_PARAM_set1_ip_asc(check, host.c_str()) == 1) return;
  ::X509_VERIFY_PARAM_set_hostflags(check, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (::SSL_set1_host(ssl, host.c_str()) != 1 || SSL_set_tlsext_host_name(ssl, host.data()) != 1) {
    throw HttpError{Kind::permanent, fmt::format("{} is not a valid name for a TLS server", host)};
  }
}

template <class T>
T* allocated(T* object) {
  if (!object) throw std::bad_alloc{};
  return object;
}

/// Reads TLS's numbers and lists. Past the end, all is empty or zero.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : bytes_{bytes} {}

  [[nodiscard]] bool empty() const { return bytes_.empty(); }

  std::string_view take(std::size_t size) {
    const std::string_view taken = bytes_.substr(0, size);
    bytes_.remove_prefix(taken.size());
    return taken;
  }

  unsigned number(std::size_t size) {
    unsigned value = 0;
    for (const char byte : take(size)) value = (value << 8U) | static_cast<unsigned char>(byte);
    return value;
  }

  /// What follows a length of `size` bytes.
  WireReader list(std::size_t size) { return WireReader{take(number(size))}; }

 private:
  std::string_view bytes_;
};

/// The key exchange groups that `ssl` offers, in order. OpenSSL 3.0 tells them only in a hello.
std::vector<unsigned> groups_offered_by(SSL* ssl) {
  constexpr std::size_t up_to_session_id = 5 + 4 + 2 + 32;  // two headers, a version and a nonce
  BIO* sent = allocated(::BIO_new(::BIO_s_mem()));
  ::SSL_set0_wbio(ssl, sent);
  ::SSL_set0_rbio(ssl, allocated(::BIO_new(::BIO_s_mem())));
  ::SSL_connect(ssl);
  std::string bytes(::BIO_ctrl_pending(sent), '\0');
  ::BIO_read(sent, bytes.data(), static_cast<int>(bytes.size()));

  WireReader hello{bytes};
  hello.take(up_to_session_id);
  for (const std::size_t size : {1, 2, 1}) hello.list(size);  // that, ciphers and compressions
  std::vector<unsigned> groups;
  for (WireReader extensions = hello.list(2); !extensions.empty();) {
    const unsigned type = extensions.number(2);
    WireReader extension = extensions.list(2);
    if (type != TLSEXT_TYPE_supported_groups) continue;
    for (WireReader ids = extension.list(2); !ids.empty();) groups.push_back(ids.number(2));
  }
  return groups;
}

/// The groups that the system allows, with X25519 first, or nothing if their order is to stay. A
/// key is made for the first one, and P-384 then takes most of a handshake's time.
std::string quicker_groups(SSL_CTX* context) {
  constexpr unsigned p384 = 24;
  constexpr unsigned p521 = 25;
  constexpr unsigned x25519 = 29;
  constexpr unsigned first_post_quantum = 512;
  const std::unique_ptr<SSL, decltype(&::SSL_free)> ssl{allocated(::SSL_new(context)), ::SSL_free};
  std::vector<unsigned> groups = groups_offered_by(ssl.get());
  const auto quick = std::ranges::find(groups, x25519);
  if (quick == groups.end() || (groups.front() != p384 && groups.front() != p521) ||
      std::ranges::max(groups) >= first_post_quantum)
    return {};
  std::rotate(groups.begin(), quick, quick + 1);
  std::string names;
  for (const unsigned group : groups) {
    const char* name = ::SSL_group_to_name(ssl.get(), static_cast<int>(TLSEXT_nid_unknown | group));
    if (!name) return {};
    names.append(names.empty() ? "" : ":").append(name);
  }
  return names;
}

}  // namespace

class TlsContext {
 public:
  std::unique_ptr<SSL_CTX, decltype(&::SSL_CTX_free)> handle{
      allocated(::SSL_CTX_new(::TLS_client_method())), ::SSL_CTX_free};
  /// The latest. A burst of connections all use it; a server that minds does a full handshake.
  Session ticket{nullptr, ::SSL_SESSION_free};
};

std::shared_ptr<TlsContext> make_tls_context(const std::filesystem::path& ca_file) {
  auto context = std::make_shared<TlsContext>();
  SSL_CTX* handle = context->handle.get();
  SSL_CTX_set_min_proto_version(handle, TLS1_2_VERSION);
  SSL_CTX_set_mode(handle, SSL_MODE_RELEASE_BUFFERS);
  ::SSL_CTX_set_options(handle, SSL_OP_NO_RENEGOTIATION);
  ::SSL_CTX_set_verify(handle, SSL_VERIFY_PEER, nullptr);
  static const std::string groups = quicker_groups(handle);
  if (!groups.empty()) SSL_CTX_set1_groups_list(handle, groups.c_str());
  ::ERR_clear_error();
  if ((ca_file.empty() ? ::SSL_CTX_set_default_verify_paths(handle)
                       : ::SSL_CTX_load_verify_file(handle, ca_file.c_str())) != 1) {
    throw std::invalid_argument{fmt::format(
        "cannot load certificates from {} ({}); name a PEM file", ca_file.string(), take_reason())};
  }
  return context;
}

BIO* TlsClient::new_bio(TlsClient& client) {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = allocated(::BIO_meth_new(BIO_TYPE_SOURCE_SINK, "tenter"));
    ::BIO_meth_set_read_ex(made, [](BIO* bio, char* data, std::size_t size, std::size_t* count) {
      std::string_view& input = static_cast<TlsClient*>(::BIO_get_data(bio))->input_;
      *count = input.copy(data, size);
      input.remove_prefix(*count);
      BIO_clear_retry_flags(bio);
      if (*count == 0) BIO_set_retry_read(bio);
      return *count > 0 ? 1 : 0;
    });
    ::BIO_meth_set_write_ex(
        made, [](BIO* bio, const char* data, std::size_t size, std::size_t* count) {
          static_cast<TlsClient*>(::BIO_get_data(bio))->output.append(data, *count = size);
          return 1;
        });
    ::BIO_meth_set_ctrl(made, [](BIO* /*bio*/, int command, long /*number*/, void* /*data*/) {
      return command == BIO_CTRL_FLUSH ? 1L : 0L;
    });
    return made;
  }();
  BIO* bio = allocated(::BIO_new(method));
  ::BIO_set_data(bio, &client);
  ::BIO_set_init(bio, 1);
  return bio;
}

TlsClient::TlsClient(std::shared_ptr<TlsContext> context, std::string host)
    : context_{std::move(context)},
      host_{std::move(host)},
      ssl_{allocated(::SSL_new(context_->handle.get())), ::SSL_free} {
  BIO* bio = new_bio(*this);
  ::SSL_set_bio(ssl_.get(), bio, bio);
  ::SSL_set_connect_state(ssl_.get());
  expect_peer(ssl_.get(), host_);
  if (!context_->ticket) return;
  ::SSL_set_session(ssl_.get(), copy_of(context_->ticket.get()).get());
  known_session_ = ::SSL_get_session(ssl_.get());
}

TlsClient::~TlsClient() = default;

bool TlsClient::shake_hands(std::string_view& received) {
  input_ = received;
  ::ERR_clear_error();
  const int result = ::SSL_do_handshake(ssl_.get());
  received = std::exchange(input_, {});
  if (result == 1) return true;
  if (::SSL_get_error(ssl_.get(), result) == SSL_ERROR_WANT_READ) return false;
  const std::string reason = take_reason();
  if (const long verdict = ::SSL_get_verify_result(ssl_.get()); verdict != X509_V_OK) {
    throw HttpError{Kind::permanent,
                    fmt::format("the TLS certificate of {} is not trusted ({}); check the URL, or "
                                "set SSL_CERT_FILE to the certificate of your own authority",
                                host_, ::X509_verify_cert_error_string(verdict))};
  }
  throw HttpError{
      Kind::permanent,
      fmt::format("the TLS handshake with {} failed ({}); check whether the URL should be http",
                  host_, reason)};
}

error_code TlsClient::encrypt(std::string_view text) {
  std::size_t count = 0;
  if (::SSL_write_ex(ssl_.get(), text.data(), text.size(), &count) == 1) return {};
  ::ERR_clear_error();
  return make_error_code(boost::system::errc::protocol_error);
}

error_code TlsClient::decrypt(std::string_view received, Receiver& receiver) {
  input_ = received;
  std::array<char, record_bytes> text;
  std::size_t count = 0;
  // Each read takes one record, and has room for all of it.
  while (!input_.empty()) {
    if (::SSL_read_ex(ssl_.get(), text.data(), text.size(), &count) == 1) {
      receiver.receive({text.data(), count});
      continue;
    }
    // Unlike SSL_get_error, these do not mind what others have left in the thread's queue.
    if ((::SSL_get_shutdown(ssl_.get()) & SSL_RECEIVED_SHUTDOWN) != 0 && !SSL_in_init(ssl_.get())) {
      ::ERR_clear_error();
      return boost::asio::error::eof;
    }
    if (SSL_want_read(ssl_.get()) && input_.empty()) break;
    ::ERR_clear_error();
    return make_error_code(boost::system::errc::protocol_error);
  }
  keep_new_ticket();
  return {};
}

void TlsClient::keep_new_ticket() {
  const SSL_SESSION* session = ::SSL_get_session(ssl_.get());
  if (session == known_session_ || ::SSL_SESSION_is_resumable(session) != 1) return;
  known_session_ = session;
  context_->ticket = copy_of(session);
}

bool TlsClient::forget_ticket() {
  context_->ticket.reset();
  return known_session_ != nullptr;
}

}  // namespace tenter
