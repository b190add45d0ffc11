#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include <openssl/types.h>

#include "support/support.hpp"

namespace tenter::test {

struct Request {
  std::string head;
  std::string body;
  /// Counted from 0 over all connections.
  std::size_t number = 0;
  bool is_resumed_tls = false;

  [[nodiscard]] json::object parsed() const { return json::parse(body).as_object(); }
};

/// A self-signed certificate, made by the openssl program.
struct Certificate {
  /// `name` is a subjectAltName, such as `DNS:localhost`.
  explicit Certificate(const std::string& name);

  [[nodiscard]] fs::path file() const { return folder / "certificate.pem"; }

  Scratch folder;
  /// Shared by all of a server's connections, so that one can resume another's session.
  std::shared_ptr<SSL_CTX> context;
};

/// The server's end of one connection. Its calls block.
class Peer {
 public:
  explicit Peer(int socket) : socket_{socket} {}
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer();

  void start_tls(const Certificate& certificate);
  std::optional<Request> read_request();
  void send(std::string_view bytes);
  /// Past any TLS.
  void send_raw(std::string_view bytes) const;
  void hang_up() const;

  void respond(int status, const std::string& body, const std::string& headers = "");
  void begin_stream();
  void send_chunk(std::string_view bytes);
  /// A whole event stream.
  void stream(std::string_view events);

 private:
  bool read_more();

  int socket_;
  SSL* tls_ = nullptr;
  std::string unread_;
};

/// An HTTP server on loopback, with a thread for each connection.
class TestServer {
 public:
  using Handler = std::function<void(const Request&, Peer&)>;

  explicit TestServer(Handler handler, const Certificate* certificate = nullptr);
  TestServer(const TestServer&) = delete;
  TestServer& operator=(const TestServer&) = delete;
  ~TestServer();

  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] std::string url() const { return fmt::format("http://127.0.0.1:{}/v1", port_); }
  [[nodiscard]] std::vector<Request> requests() const;
  [[nodiscard]] std::size_t connections() const;

 private:
  void serve(Peer& peer);

  Handler handler_;
  const Certificate* certificate_;
  int listener_;
  int port_ = 0;
  mutable std::mutex mutex_;
  std::vector<Request> requests_;
  std::list<Peer> peers_;
  std::vector<std::thread> workers_;
  std::thread acceptor_;
};

/// A loopback port that is ours, and refuses connections.
class ClosedPort {
 public:
  ClosedPort();
  ClosedPort(const ClosedPort&) = delete;
  ClosedPort& operator=(const ClosedPort&) = delete;
  ~ClosedPort();

  [[nodiscard]] std::string url() const { return fmt::format("http://127.0.0.1:{}/v1", port_); }

 private:
  int socket_;
  int port_;
};

// Chat Completions events.
std::string delta_event(const json::object& delta, const json::value& finish_reason = nullptr);
std::string text_reply(const std::string& text);
std::string call_reply(const std::string& tool, const std::string& arguments,
                       const char* finish = "tool_calls");

/// Answers the Nth request with the Nth stream, and later ones with the last.
TestServer::Handler in_turn(Strings streams);

}  // namespace tenter::test
