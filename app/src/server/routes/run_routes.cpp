#include "assembly/small_pools.hpp"
#include "server/routes/event_source.hpp"
#include "server/routes/groups.hpp"
#include "server/services/parameters.hpp"
#include "server/services/request_body.hpp"

namespace tenter::app {
namespace {

/// The bytes tell an image's type, so what the client calls it does not matter.
Task<Images> images_in(const Field& list) {
  std::vector<Field> encoded;
  for (const Field& image : list.items()) {
    image.allow_only({"data", "media_type"});
    encoded.push_back(image.at("data"));
  }
  return images_from(std::move(encoded));
}

/// With images, it may be left out.
std::string text_in(const Field& body) {
  return body.find("images") && !body.find("text") ? "" : body.at("text").text();
}

Task<Response> send_message(const Call& call) {
  const Field body = body_of(call, {"text", "if_busy", "images"});
  Submission message{.text = text_in(body), .trace_parent = trace_parent_of(call)};
  if (const auto if_busy = body.find("if_busy")) {
    message.if_busy = choice_of<Submission::IfBusy>(if_busy->text(), "if_busy",
                                                    {"queue", "steer", "interrupt", "reject"});
  }
  message.idempotency_key = idempotency_key_of(call);
  if (const auto images = body.find("images")) message.images = co_await images_in(*images);
  const std::int64_t number = co_await call.services.host.send(call.session(), std::move(message));
  co_return json_response({{"session_id", call.id}, {"message_id", number}}, 202);
}

Task<Response> stream_events(const Call& call) {
  std::int64_t after = number_asked<std::int64_t>(call, "after").value_or(0);
  if (const auto last = call.request.header("last-event-id"); last && !last->empty())
    after = number_in<std::int64_t>(*last, "Last-Event-ID");
  const auto partial = choice_asked<SessionHost::Partial>(call, "partial", {"0", "1"})
                           .value_or(SessionHost::Partial::left_out);
  co_return event_source(
      co_await call.services.host.watch(call.session(), after, partial), call.services.heartbeat,
      [&keys = call.services.keys, key = *call.key] { return keys.still_has(key); });
}

Task<Response> cancel_run(const Call& call) {
  Cancellation cancellation{.idempotency_key = idempotency_key_of(call)};
  if (const auto number = body_of(call, {"message_id"}).find("message_id"))
    cancellation.message = number->count();
  const bool cancelled =
      co_await call.services.host.cancel(call.session(), std::move(cancellation));
  co_return json_response(json::object{{"cancelled", cancelled}});
}

Task<Response> list_messages(const Call& call) {
  const auto status =
      choice_asked<HostedMessage::Status>(call, "status", {"queued", "running", "finished"});
  std::string key = text_asked(call, "idempotency_key");
  const auto page = co_await call.services.host.messages(call.session(), page_asked(call), status,
                                                         std::move(key));
  co_return co_await in_small_pool([&] { return list_of(page.items, page.next); });
}

Task<Response> send_tool_result(const Call& call) {
  const Field body = body_of(call, {"call_id", "text", "is_error", "images"});
  const std::string call_id = body.at("call_id").text();
  ToolResult result{text_in(body)};
  if (const auto is_error = body.find("is_error")) result.is_error = is_error->flag();
  if (const auto images = body.find("images")) result.images = co_await images_in(*images);
  co_await call.services.host.send_result(call.session(), call_id, std::move(result));
  co_return json_response({{"session_id", call.id}, {"call_id", call_id}});
}

}  // namespace

Routes run_routes() {
  using enum Role;
  return {
      with_images({"POST", "/v1/sessions/{id}/messages", {use}, send_message}),
      {"GET",
       "/v1/sessions/{id}/messages",
       {use, approve},
       list_messages,
       {"limit", "after", "status", "idempotency_key"}},
      with_images({"POST", "/v1/sessions/{id}/tool_results", {use}, send_tool_result}),
      {"GET", "/v1/sessions/{id}/events", {use, approve}, stream_events, {"after", "partial"}},
      {"POST", "/v1/sessions/{id}/cancel", {use}, cancel_run},
  };
}

}  // namespace tenter::app
