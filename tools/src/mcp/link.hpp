#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include <tenter/tools/mcp.hpp>

#include "async/background.hpp"
#include "http/endpoint.hpp"
#include "rpc/json_rpc.hpp"

namespace tenter::oauth {
class TokenSource;
}  // namespace tenter::oauth

namespace tenter::mcp {

using detail::RpcError;
using detail::RpcPeer;

inline constexpr std::string_view stateless_version = "2026-07-28";
inline constexpr std::size_t max_message_bytes = std::size_t{16} << 20U;

/// A request that got no answer in the protocol. The message completes "The server failed: ".
class Failure : public std::runtime_error {
 public:
  enum class Kind {
    /// These three mean that the server has not acted on it.
    unreachable,
    refused,
    session_expired,
    broken,
    timed_out,
  };

  Failure(Kind failure_kind, const std::string& message)
      : runtime_error{message}, kind{failure_kind} {}

  Kind kind;
};

struct Question {
  std::string_view method;
  json::object params;
  Duration timeout;
  /// For a stateless server on HTTP.
  HttpHeaders headers;
};

/// One life of a connection to a server. Its tasks must be awaited shielded.
class Link : public std::enable_shared_from_this<Link> {
 public:
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  /// Throws `RpcError` or `Failure`, or as Asio does when cancelled.
  Task<json::object> ask(Question question);
  /// Ends once the notification is sure to arrive ahead of the next request.
  Task<> tell(std::string_view method);
  /// For changes to the lists of tools and resources, unless it does already.
  void listen();

  /// Gives the server `patience` to leave in good order.
  Task<> close(Duration patience);
  /// Ends what it has running, without waiting.
  void abandon() { jobs_.cancel(); }

  [[nodiscard]] bool is_stateless() const { return version == stateless_version; }
  [[nodiscard]] bool is_listening() const { return is_listening_; }

  /// The one that is being tried, until `is_agreed`. Empty for the handshake itself.
  std::string version;
  bool is_agreed = false;
  /// A new link is needed.
  bool is_broken = false;
  bool tools_changed = false;
  bool resources_changed = false;

 protected:
  explicit Link(asio::any_io_executor executor);

  asio::any_io_executor executor_;
  RpcPeer peer_;
  /// Each holds on to the link.
  Background jobs_;

 private:
  /// For a message that is no request of ours.
  virtual void send(std::string message) = 0;
  virtual Task<> flush() { co_return; }
  /// Gives whether `request` was settled before the timeout or a cancellation.
  virtual Task<bool> exchange(RpcPeer::Request& request, Question& question) = 0;
  /// Whether giving up on an exchange says so to the server.
  [[nodiscard]] virtual bool cancels_by_itself() const = 0;
  /// Keeps a way open for the notifications of a server that has a handshake.
  virtual Task<> await_notifications(Duration duration) = 0;
  virtual Task<> shut_down(Deadline deadline) = 0;

  static Task<> keep_listening(std::shared_ptr<Link> self);

  Background::Job listener_;
  bool is_listening_ = false;
};

/// A missing program shows in the first request.
Task<std::shared_ptr<Link>> open_stdio_link(const McpServerSpec& spec, const McpOptions& options);
/// `tokens` may be null.
Task<std::shared_ptr<Link>> open_http_link(const McpServerSpec& spec, const McpOptions& options,
                                           std::shared_ptr<oauth::TokenSource> tokens);
/// Throws `std::invalid_argument`.
HttpEndpointOptions endpoint_options_of(const McpServerSpec& spec);

}  // namespace tenter::mcp
