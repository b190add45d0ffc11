#include "rpc/json_rpc.hpp"

#include <map>
#include <optional>

#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>

#include "async/background.hpp"
#include "log/log.hpp"
#include "rpc/message_text.hpp"
#include "text/exception_text.hpp"
#include "text/json_text.hpp"

namespace tenter::detail {
namespace {

constexpr std::size_t max_open_requests = 1024;

json::object error_member(const RpcError& error) {
  return {{"code", error.code}, {"message", to_utf8(error.what())}};
}

json::object take_object(json::object& message, std::string_view key) {
  json::value* found = message.if_contains(key);
  return found && found->is_object() ? std::move(found->get_object()) : json::object{};
}

std::string call_text(json::object message, std::string_view method, json::object params) {
  message["method"] = method;
  message["params"] = std::move(params);
  return json::serialize(message);
}

}  // namespace

struct RpcPeer::Slot {
  std::optional<json::object> response;
  bool is_unreadable = false;
  Condition settled;
};

struct RpcPeer::State {
  asio::any_io_executor executor;
  RpcHandlers handlers;
  std::map<std::int64_t, Slot*> awaited;
  std::int64_t last_id = 0;
  std::optional<std::string> ending;
  bool has_warned = false;
  /// By their ids, serialised.
  std::map<std::string, Background::Job> served;
  Background background;

  void respond(const json::value& id, std::string_view key, json::object member) const {
    json::object message{{"jsonrpc", "2.0"}, {"id", id}};
    message[key] = std::move(member);
    if (handlers.send) handlers.send(json::serialize(message));
  }

  void settle(json::object response) {
    if (response["id"].is_null() && !std::exchange(has_warned, true)) {
      log_warning("the other side of a JSON-RPC connection could not read a message: {}",
                  printable_line(preview(json::serialize(response["error"]), 200)));
    }
    const auto found = awaited.find(integer_in(response, "id").value_or(0));
    if (found == awaited.end() || found->second->response) return;
    found->second->response = std::move(response);
    found->second->settled.notify_one();
  }

  /// Otherwise its request would wait in vain.
  void settle_unreadable(std::string_view text) {
    const auto found = awaited.find(guess_response_id(text).value_or(0));
    if (found == awaited.end()) return;
    found->second->is_unreadable = true;
    found->second->settled.notify_one();
  }

  static Task<> serve(std::shared_ptr<State> self, RpcCall call) {
    try {
      self->respond(call.id, "result", co_await self->handlers.on_request(call));
    } catch (const RpcError& error) {
      self->respond(call.id, "error", error_member(error));
    } catch (...) {
      self->respond(call.id, "error",
                    error_member({RpcError::internal_error, current_exception_text()}));
    }
    self->served.erase(json::serialize(call.id));
  }
};

RpcPeer::Request::Request(RpcPeer& peer, std::string_view method, json::object params)
    : state_{peer.state_},
      slot_{std::make_unique<Slot>()},
      id_{++state_->last_id},
      message_{call_text({{"jsonrpc", "2.0"}, {"id", id_}}, method, std::move(params))} {
  state_->awaited.emplace(id_, slot_.get());
}

RpcPeer::Request::~Request() {
  state_->awaited.erase(id_);
}

bool RpcPeer::Request::is_settled() const {
  return slot_->response || slot_->is_unreadable || state_->ending;
}

Task<bool> RpcPeer::Request::wait(Duration timeout) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  const Deadline deadline = deadline_after(timeout);
  while (!is_settled() && !is_cancelled(caller) && Clock::now() < deadline)
    co_await slot_->settled.wait(deadline);
  co_return is_settled();
}

json::object RpcPeer::Request::take_result() {
  std::optional<json::object>& response = slot_->response;
  if (!response) {
    throw std::runtime_error{
        slot_->is_unreadable
            ? fmt::format("its answer is not JSON, or nests over {} levels", max_json_depth)
            : state_->ending.value_or("no answer came")};
  }
  const json::value* given = response->if_contains("error");
  if (!given || given->is_null()) return take_object(*response, "result");
  const json::object* error = given->if_object();
  if (!error) throw RpcError{RpcError::internal_error, json::serialize(*given)};
  std::string message{string_in(*error, "message")};
  if (const json::value* data = error->if_contains("data"); data && !data->is_null())
    message += ' ' + json::serialize(*data);
  throw RpcError{integer_in(*error, "code").value_or(RpcError::internal_error), message};
}

RpcPeer::RpcPeer(asio::any_io_executor executor, RpcHandlers handlers)
    : state_{std::make_shared<State>(std::move(executor), std::move(handlers))} {}

RpcPeer::~RpcPeer() {
  state_->handlers.send = nullptr;
  close("the connection was closed");
}

bool RpcPeer::receive(std::string_view text) {
  std::optional<json::object> message = read_message(text);
  if (!message) {
    state_->settle_unreadable(text);
    return false;
  }
  if (string_in(*message, "method").empty()) {
    const bool is_response = message->contains("result") || message->contains("error");
    if (!is_response || !message->contains("id")) return false;
    state_->settle(std::move(*message));
    return true;
  }

  RpcCall call{{}, std::string{string_in(*message, "method")}, take_object(*message, "params")};
  call.id = std::move((*message)["id"]);
  if (call.id.is_null()) {
    state_->handlers.on_notification(call);
    return true;
  }
  const std::string key = json::serialize(call.id);
  if (state_->served.size() == max_open_requests || !state_->served.try_emplace(key).second) {
    state_->respond(call.id, "error",
                    error_member({RpcError::invalid_request,
                                  "that id is in use, or 1,024 requests are open; await answers"}));
    return true;
  }
  const auto job =
      state_->background.spawn(state_->executor, State::serve(state_, std::move(call)));
  if (const auto open = state_->served.find(key); open != state_->served.end()) open->second = job;
  return true;
}

void RpcPeer::send(const Request& request) {
  state_->handlers.send(request.message());
}

void RpcPeer::notify(std::string_view method, json::object params) {
  state_->handlers.send(call_text({{"jsonrpc", "2.0"}}, method, std::move(params)));
}

void RpcPeer::complain(const RpcError& error) {
  state_->respond(nullptr, "error", error_member(error));
}

void RpcPeer::cancel(const json::value& id) {
  const auto open = state_->served.find(json::serialize(id));
  if (open != state_->served.end()) Background::Job{open->second}.cancel();
}

void RpcPeer::close(std::string reason) {
  if (!state_->ending) state_->ending = std::move(reason);
  for (const auto& [id, slot] : state_->awaited) slot->settled.notify_one();
}

Task<> RpcPeer::drain(Duration patience) {
  return shielded(state_->background.finish(deadline_after(patience)));
}

json::object own_identity() {
  return {{"name", "tenter"}, {"version", TENTER_VERSION}};
}

}  // namespace tenter::detail
