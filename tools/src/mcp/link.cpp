#include "mcp/link.hpp"

#include <tenter/io/cancellation.hpp>

#include "log/log.hpp"

namespace tenter::mcp {
namespace {

/// Routers forget quiet connections without a word, so a subscription is renewed.
constexpr Duration listening_time = std::chrono::minutes{10};

/// Tenter declares no capabilities, so there is nothing else to be asked.
Task<json::object> answer_ping(const detail::RpcCall& call) {
  if (call.method != "ping") throw RpcError{RpcError::method_not_found, "Method not found"};
  co_return json::object{};
}

}  // namespace

Link::Link(asio::any_io_executor executor)
    : executor_{std::move(executor)},
      peer_{executor_,
            {.send = [this](std::string message) { send(std::move(message)); },
             .on_request = answer_ping,
             .on_notification =
                 [this](const detail::RpcCall& call) {
                   tools_changed |= call.method == "notifications/tools/list_changed";
                   resources_changed |= call.method == "notifications/resources/list_changed";
                 }}} {}

Task<json::object> Link::ask(Question question) {
  if (is_stateless()) {
    json::object& meta = question.params["_meta"].emplace_object();
    meta["io.modelcontextprotocol/protocolVersion"] = version;
    meta["io.modelcontextprotocol/clientCapabilities"].emplace_object();
    meta["io.modelcontextprotocol/clientInfo"] = detail::own_identity();
  }
  RpcPeer::Request request{peer_, question.method, std::move(question.params)};
  if (!co_await exchange(request, question)) {
    if (is_agreed && !cancels_by_itself())
      peer_.notify("notifications/cancelled", {{"requestId", request.id()}});
    if (is_cancelled(co_await asio::this_coro::cancellation_state)) throw_cancelled();
    throw Failure{Failure::Kind::timed_out, "it did not answer in time"};
  }
  try {
    co_return request.take_result();
  } catch (const RpcError&) {
    throw;
  } catch (const std::runtime_error& error) {
    throw Failure{Failure::Kind::broken, error.what()};
  }
}

Task<> Link::tell(std::string_view method) {
  peer_.notify(method, {});
  return flush();
}

void Link::listen() {
  if (!std::exchange(is_listening_, true))
    listener_ = jobs_.spawn(executor_, keep_listening(shared_from_this()));
}

Task<> Link::keep_listening(std::shared_ptr<Link> self) {
  try {
    if (self->is_stateless()) {
      json::object params;
      params["notifications"] = {{"toolsListChanged", true}, {"resourcesListChanged", true}};
      co_await self->ask({"subscriptions/listen", std::move(params), listening_time});
    } else {
      co_await self->await_notifications(listening_time);
    }
  } catch (const std::exception& error) {
    log_debug("an MCP server's tools will be polled: {}", error.what());
  }
  self->is_listening_ = false;
}

Task<> Link::close(Duration patience) {
  const Deadline deadline = deadline_after(patience);
  is_broken = true;
  listener_.cancel();
  co_await shut_down(deadline);
  co_await jobs_.finish(deadline);
}

}  // namespace tenter::mcp
