#include "server/services/parameters.hpp"

namespace tenter::app {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_idempotency_key_bytes = 255;

}  // namespace

Field body_of(const Call& call, std::initializer_list<std::string_view> keys) {
  Field body{call.body, "the body"};
  body.allow_only(keys);
  return body;
}

std::string text_asked(const Call& call, std::string_view name) {
  const auto given = call.query.find(name);
  return given == call.query.end() ? "" : given->second;
}

PageQuery page_asked(const Call& call) {
  return {text_asked(call, "after"),
          number_asked<std::size_t>(call, "limit").value_or(PageQuery{}.limit)};
}

std::string idempotency_key_of(const Call& call) {
  const std::string_view key = call.request.header("idempotency-key").value_or("");
  if (key.size() > max_idempotency_key_bytes)
    throw std::invalid_argument{"an Idempotency-Key has at most 255 bytes; use a UUID"};
  return std::string{key};
}

TraceContext trace_parent_of(const Call& call) {
  return {std::string{call.request.header("traceparent").value_or("")},
          std::string{call.request.header("tracestate").value_or("")}};
}

void require_connected(const Call& call) {
  if (!call.services.host.is_connected())
    throw HttpError{503, "the database is out of reach; try again shortly", 5s};
}

Task<HostedSession> find_within_reach(const Call& call) {
  HostedSession session = co_await call.services.host.find(call.session());
  if (!session.is_within_reach)
    throw HttpError{503, "this node cannot see the session's workspace; ask another", 5s};
  co_await require_mounted(call.services.volume);
  co_return session;
}

}  // namespace tenter::app
