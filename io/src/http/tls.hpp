#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include <boost/system/error_code.hpp>
#include <openssl/types.h>

#include "http/receiver.hpp"

namespace tenter {

/// What all connections to one server share: whom to trust, and a ticket to resume with.
class TlsContext;

/// Trusts `ca_file`, or the system's authorities if that is empty. Blocks while it reads them.
std::shared_ptr<TlsContext> make_tls_context(const std::filesystem::path& ca_file);

/// The client's side of one TLS connection, without a socket. Between calls it holds no buffers,
/// where Asio's stream keeps four of 17 KiB.
class TlsClient {
 public:
  /// The most that one record holds.
  static constexpr std::size_t record_bytes = 16'384;

  /// Will verify the peer as `host`. Throws `HttpError`.
  TlsClient(std::shared_ptr<TlsContext> context, std::string host);
  TlsClient(const TlsClient&) = delete;
  TlsClient& operator=(const TlsClient&) = delete;
  ~TlsClient();

  /// Takes what it needs of `received`, and returns whether the handshake is complete. It is slow,
  /// and may run on any thread. Throws `HttpError`.
  bool shake_hands(std::string_view& received);

  /// Adds to `output`.
  boost::system::error_code encrypt(std::string_view text);

  /// Takes all of `received`. The peer's farewell is `asio::error::eof`.
  boost::system::error_code decrypt(std::string_view received, Receiver& receiver);

  /// After a failed handshake, in case the ticket was to blame. Returns whether one was offered.
  bool forget_ticket();

  /// What is due to be sent. The sender takes it out.
  std::string output;

 private:
  static BIO* new_bio(TlsClient& client);
  void keep_new_ticket();

  std::shared_ptr<TlsContext> context_;
  std::string host_;
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
  std::string_view input_;
  /// Only for comparing.
  const void* known_session_ = nullptr;
};

}  // namespace tenter
