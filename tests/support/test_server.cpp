#include "support/test_server.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include <openssl/ssl.h>

#include "support/program.hpp"

namespace tenter::test {
namespace {

int bind_to_loopback(int socket) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (::bind(socket, generic, size) != 0 || ::getsockname(socket, generic, &size) != 0) {
    throw std::runtime_error{"cannot bind to loopback"};
  }
  return ntohs(address.sin_port);
}

std::string ending(const char* finish) {
  return delta_event({}, finish) +
         R"(data: {"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":10}})"
         "\n\ndata: [DONE]\n\n";
}

}  // namespace

Certificate::Certificate(const std::string& name) {
  Program openssl{{"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                   "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test", "-addext",
                   "subjectAltName=" + name, "-keyout", folder / "key.pem", "-out", file()}};
  REQUIRE(openssl.finish().code == 0);
  context.reset(::SSL_CTX_new(::TLS_server_method()), ::SSL_CTX_free);
  ::SSL_CTX_use_certificate_file(context.get(), file().c_str(), SSL_FILETYPE_PEM);
  ::SSL_CTX_use_PrivateKey_file(context.get(), (folder / "key.pem").c_str(), SSL_FILETYPE_PEM);
}

Peer::~Peer() {
  ::SSL_free(tls_);
  ::close(socket_);
}

void Peer::start_tls(const Certificate& certificate) {
  tls_ = ::SSL_new(certificate.context.get());
  ::SSL_set_fd(tls_, socket_);
  if (::SSL_accept(tls_) != 1) hang_up();
}

bool Peer::read_more() {
  std::array<char, 16'384> buffer{};
  const auto count = tls_ ? ::SSL_read(tls_, buffer.data(), buffer.size())
                          : ::read(socket_, buffer.data(), buffer.size());
  if (count > 0) unread_.append(buffer.data(), count);
  return count > 0;
}

std::optional<Request> Peer::read_request() {
  while (unread_.find("\r\n\r\n") == std::string::npos) {
    if (!read_more()) return std::nullopt;
  }
  Request request{.head = unread_.substr(0, unread_.find("\r\n\r\n") + 4)};
  const auto field = request.head.find("Content-Length:");
  const std::size_t length =
      field == std::string::npos ? 0 : std::stoul(request.head.substr(field + 15));
  while (unread_.size() < request.head.size() + length) {
    if (!read_more()) return std::nullopt;
  }
  request.body = unread_.substr(request.head.size(), length);
  request.is_resumed_tls = tls_ && ::SSL_session_reused(tls_) == 1;
  unread_.erase(0, request.head.size() + length);
  return request;
}

void Peer::send(std::string_view bytes) {
  if (tls_) {
    ::SSL_write(tls_, bytes.data(), static_cast<int>(bytes.size()));
  } else {
    send_raw(bytes);
  }
}

void Peer::send_raw(std::string_view bytes) const {
  ::send(socket_, bytes.data(), bytes.size(), 0);
}

void Peer::hang_up() const {
  ::shutdown(socket_, SHUT_RDWR);
}

void Peer::respond(int status, const std::string& body, const std::string& headers) {
  send(fmt::format("HTTP/1.1 {} X\r\n{}Content-Length: {}\r\n\r\n{}", status, headers, body.size(),
                   body));
}

void Peer::begin_stream() {
  send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n");
}

void Peer::send_chunk(std::string_view bytes) {
  send(fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes));
}

void Peer::stream(std::string_view events) {
  begin_stream();
  send(fmt::format("{:x}\r\n{}\r\n0\r\n\r\n", events.size(), events));
}

TestServer::TestServer(Handler handler, const Certificate* certificate)
    : handler_{std::move(handler)},
      certificate_{certificate},
      listener_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)},
      port_{bind_to_loopback(listener_)} {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  ::listen(listener_, SOMAXCONN);
  acceptor_ = std::thread{[this] {
    while (true) {
      const int socket = ::accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
      if (socket < 0) return;
      const int on = 1;
      ::setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      const std::scoped_lock lock{mutex_};
      workers_.emplace_back([this, &peer = peers_.emplace_back(socket)] { serve(peer); });
    }
  }};
}

TestServer::~TestServer() {
  ::shutdown(listener_, SHUT_RDWR);
  acceptor_.join();
  for (const Peer& peer : peers_) peer.hang_up();
  for (std::thread& worker : workers_) worker.join();
  ::close(listener_);
}

void TestServer::serve(Peer& peer) {
  if (certificate_) peer.start_tls(*certificate_);
  while (auto request = peer.read_request()) {
    {
      const std::scoped_lock lock{mutex_};
      request->number = requests_.size();
      requests_.push_back(*request);
    }
    handler_(*request, peer);
  }
}

std::vector<Request> TestServer::requests() const {
  const std::scoped_lock lock{mutex_};
  return requests_;
}

std::size_t TestServer::connections() const {
  const std::scoped_lock lock{mutex_};
  return peers_.size();
}

ClosedPort::ClosedPort()
    : socket_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)}, port_{bind_to_loopback(socket_)} {}

ClosedPort::~ClosedPort() {
  ::close(socket_);
}

std::string delta_event(const json::object& delta, const json::value& finish_reason) {
  const json::object choice{{"index", 0}, {"delta", delta}, {"finish_reason", finish_reason}};
  return R"(data: {"choices":[)" + json::serialize(choice) + "]}\n\n";
}

std::string text_reply(const std::string& text) {
  return delta_event({{"content", text}}) + ending("stop");
}

std::string call_reply(const std::string& tool, const std::string& arguments, const char* finish) {
  json::array calls;
  calls.push_back(
      {{"index", 0}, {"id", "call_1"}, {"function", {{"name", tool}, {"arguments", arguments}}}});
  return delta_event({{"tool_calls", calls}}) + ending(finish);
}

TestServer::Handler in_turn(Strings streams) {
  return [streams = std::move(streams)](const Request& request, Peer& peer) {
    peer.stream(streams[std::min(request.number, streams.size() - 1)]);
  };
}

}  // namespace tenter::test
