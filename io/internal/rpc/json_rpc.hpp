#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include <tenter/io/json.hpp>
#include <tenter/io/task.hpp>

// JSON-RPC 2.0, for Tenter's MCP client and ACP agent.
namespace tenter::detail {

/// An error response, from the other side or for it.
class RpcError : public std::runtime_error {
 public:
  static constexpr int parse_error = -32700;
  static constexpr int invalid_request = -32600;
  static constexpr int method_not_found = -32601;
  static constexpr int invalid_params = -32602;
  static constexpr int internal_error = -32603;

  RpcError(std::int64_t error_code, const std::string& message)
      : runtime_error{message}, code{error_code} {}

  std::int64_t code;
};

/// A request or a notification from the other side.
struct RpcCall {
  /// Null for a notification.
  json::value id;
  std::string method;
  json::object params;
};

struct RpcHandlers {
  /// Gets one message, without a line break.
  std::function<void(std::string message)> send;
  /// Runs beside other requests, and a cancellation does not make it throw. An exception becomes an
  /// error response.
  std::function<Task<json::object>(const RpcCall&)> on_request;
  /// Must not throw.
  std::function<void(const RpcCall&)> on_notification;
};

/// One end of a conversation in which both sides ask and answer. It knows nothing of transports.
class RpcPeer {
  struct State;
  struct Slot;

 public:
  /// A request of ours. Its answer is kept while it lives.
  class Request {
   public:
    Request(RpcPeer& peer, std::string_view method, json::object params);
    Request(const Request&) = delete;
    Request& operator=(const Request&) = delete;
    ~Request();

    [[nodiscard]] std::int64_t id() const { return id_; }
    /// For a transport that sends each request in its own way.
    [[nodiscard]] const std::string& message() const { return message_; }
    /// It has an answer, or the peer is closed.
    [[nodiscard]] bool is_settled() const;

    /// Until it is settled, which it gives; or until the timeout or a cancellation.
    [[nodiscard]] Task<bool> wait(Duration timeout);
    /// Once settled. Throws `RpcError`, or `std::runtime_error` if no answer could be read.
    json::object take_result();

   private:
    std::shared_ptr<State> state_;
    std::unique_ptr<Slot> slot_;
    std::int64_t id_;
    std::string message_;
  };

  RpcPeer(asio::any_io_executor executor, RpcHandlers handlers);
  RpcPeer(const RpcPeer&) = delete;
  RpcPeer& operator=(const RpcPeer&) = delete;
  ~RpcPeer();

  /// Gives false if `text` is no message.
  bool receive(std::string_view text);

  void send(const Request& request);
  void notify(std::string_view method, json::object params);
  /// Answers a message that could not be read.
  void complain(const RpcError& error);

  /// Cancels the handler of the other side's request. It still answers.
  void cancel(const json::value& id);
  /// Nothing more will arrive, so our requests fail with `reason`.
  void close(std::string reason);
  /// Waits for the handlers, and cancels them after `patience`.
  [[nodiscard]] Task<> drain(Duration patience);

 private:
  std::shared_ptr<State> state_;
};

/// The name and the version that Tenter introduces itself with.
json::object own_identity();

}  // namespace tenter::detail
