#include "server/routes.hpp"

#include <array>
#include <charconv>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/text.hpp>
#include <tenter/runtime/redacted_diff.hpp>

#include "assembly/assembly.hpp"
#include "assembly/small_pools.hpp"
#include "input/field.hpp"
#include "log/log.hpp"
#include "server/assets.hpp"
#include "server/event_source.hpp"
#include "server/tenant_folders.hpp"
#include "settings/folders.hpp"

namespace tenter::app {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_idempotency_key_bytes = 255;
constexpr std::size_t max_reason_bytes = 10'000;

Field body_of(const Call& call, std::initializer_list<std::string_view> keys) {
  Field body{call.body, "the body"};
  body.allow_only(keys);
  return body;
}

template <class Number>
Number number_in(std::string_view text, std::string_view name) {
  Number number{};
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || rest != text.end() || text.starts_with('-'))
    throw std::invalid_argument{fmt::format("{} must be a whole number", name)};
  return number;
}

template <class Number>
std::optional<Number> number_asked(const Call& call, std::string_view name) {
  const auto given = call.query.find(name);
  if (given == call.query.end()) return std::nullopt;
  return number_in<Number>(given->second, name);
}

/// `names` are in the order of the enumeration.
template <class Enum = std::size_t>
Enum choice_of(std::string_view given, std::string_view key,
               std::initializer_list<std::string_view> names) {
  const auto* found =
      std::ranges::find_if(names, [&](auto name) { return boost::iequals(name, given); });
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  throw std::invalid_argument{fmt::format("{} must be one of {}", key, fmt::join(names, ", "))};
}

PageQuery page_asked(const Call& call) {
  PageQuery page;
  page.limit = number_asked<std::size_t>(call, "limit").value_or(page.limit);
  if (const auto after = call.query.find("after"); after != call.query.end())
    page.after = after->second;
  return page;
}

template <class Item>
Response list_of(const std::vector<Item>& items, std::string_view next = {}) {
  json::object list;
  json::array& data = list["data"].emplace_array();
  for (const Item& item : items) data.emplace_back(to_json(item));
  if (!next.empty()) list["next"] = next;
  return json_response(list);
}

json::array texts_of(const std::vector<std::string>& texts) {
  json::array array;
  for (const std::string& text : texts) array.emplace_back(to_utf8(text));
  return array;
}

json::array files_of(const std::vector<UndoReport::LeftAlone>& files) {
  json::array array;
  for (const auto& [path, reason] : files)
    array.push_back({{"path", to_utf8(path)}, {"reason", to_utf8(reason)}});
  return array;
}

void require_connected(const Call& call) {
  if (!call.services.host.is_connected())
    throw HttpError{503, "the database is out of reach; try again shortly", 5s};
}

/// For a route that uses the session's files.
Task<HostedSession> find_within_reach(const Call& call) {
  HostedSession session = co_await call.services.host.find(call.session());
  if (!session.is_within_reach)
    throw HttpError{503, "this node cannot see the session's workspace; ask another", 5s};
  co_await require_mounted(call.services.volume);
  co_return session;
}

Task<Response> create_session(const Call& call) {
  const Field body = body_of(call, {"workspace", "metadata"});
  const auto named = body.find("workspace");
  Metadata metadata;
  if (const auto given = body.find("metadata")) {
    for (const auto& member : given->object()) {
      if (member.key().starts_with("tenter."))
        given->reject("keys that start with tenter. are reserved");
      if (const auto value = given->find(member.key())) metadata[member.key()] = value->text();
    }
  }
  const std::string name = named ? named->text() : random_hex(8);
  require_connected(call);
  co_await require_mounted(call.services.volume);
  Workspace workspace = co_await in_workspace_pool(
      [&] { return tenants_workspace(call.services.workspace_root, call.key->tenant, name); });
  co_return json_response(to_json(co_await call.services.host.create(
                              call.key->tenant, std::move(workspace), std::move(metadata))),
                          201);
}

Task<Response> list_sessions(const Call& call) {
  std::optional<SessionStatus> status;
  if (const auto given = call.query.find("status"); given != call.query.end()) {
    status =
        choice_of<SessionStatus>(given->second, "status", {"idle", "queued", "running", "waiting"});
  }
  const auto page =
      co_await call.services.host.sessions(call.key->tenant, page_asked(call), status);
  co_return co_await in_small_pool([&] { return list_of(page.items, page.next); });
}

Task<Response> show_session(const Call& call) {
  co_return json_response(to_json(co_await call.services.host.find(call.session())));
}

Task<Response> delete_session(const Call& call) {
  const HostedSession session = co_await find_within_reach(call);
  co_await call.services.host.remove(call.session());
  const auto state = policy_of(call.services.agent).settings().state_folder;
  co_await in_workspace_pool([&] { remove_session_files(state, session.key.id); });
  co_return json_response(to_json(session));
}

Task<Response> send_message(const Call& call) {
  const Field body = body_of(call, {"text", "if_busy"});
  Submission message{.text = body.at("text").text()};
  if (const auto if_busy = body.find("if_busy")) {
    message.if_busy = choice_of<Submission::IfBusy>(if_busy->text(), "if_busy",
                                                    {"queue", "steer", "interrupt", "reject"});
  }
  message.idempotency_key = call.request.header("idempotency-key").value_or("");
  if (message.idempotency_key.size() > max_idempotency_key_bytes)
    throw std::invalid_argument{"an Idempotency-Key has at most 255 bytes; use a UUID"};
  const std::int64_t number = co_await call.services.host.send(call.session(), std::move(message));
  co_return json_response({{"session_id", call.id}, {"message_id", number}}, 202);
}

Task<Response> stream_events(const Call& call) {
  std::int64_t after = number_asked<std::int64_t>(call, "after").value_or(0);
  if (const auto last = call.request.header("last-event-id"); last && !last->empty())
    after = number_in<std::int64_t>(*last, "Last-Event-ID");
  co_return event_source(
      co_await call.services.host.watch(call.session(), after), call.services.heartbeat,
      [&keys = call.services.keys, key = *call.key] { return keys.still_has(key); });
}

Task<Response> show_audit(const Call& call) {
  co_await call.services.host.find(call.session());
  const AuditTrail trail = co_await call.services.agent.journal().audit(
      call.id, {.step = number_asked<int>(call, "step")});
  if (!trail.damage.empty())
    throw HttpError{500, "the trail is damaged: " + trail.damage + "; compare it with a backup"};
  co_return co_await in_small_pool([&] { return list_of(trail.calls); });
}

Task<Response> show_diff(const Call& call) {
  co_await find_within_reach(call);
  SessionDiff diff = co_await call.services.agent.snapshots().diff(
      call.services.agent.journal(), call.id, number_asked<int>(call, "step"));
  const bool redacts = number_asked<int>(call, "redact").value_or(0) != 0;
  const HookManager hooks = policy_of(call.services.agent).hooks();
  co_return co_await in_small_pool([&] {
    if (redacts) diff.patch = redacted_patch(diff.patch, hooks);
    return json_response(
        {{"patch", to_utf8(std::move(diff.patch))}, {"notes", texts_of(diff.notes)}});
  });
}

Task<Response> cancel_run(const Call& call) {
  body_of(call, {});
  co_return json_response(
      json::object{{"cancelled", co_await call.services.host.cancel(call.session())}});
}

Task<Response> undo_steps(const Call& call) {
  const Field body = body_of(call, {"to_step", "redo", "force"});
  UndoOptions options;
  if (const auto step = body.find("to_step"))
    options.to_step = static_cast<int>(std::min<std::int64_t>(step->count(), INT32_MAX));
  if (const auto redo = body.find("redo")) options.redo = redo->flag();
  if (const auto force = body.find("force")) options.force = force->flag();
  if (options.redo && body.find("to_step")) body.reject("give either redo or to_step");
  co_await find_within_reach(call);
  const UndoReport report = co_await call.services.host.undo(call.session(), options);
  co_return json_response(
      {{"restored", texts_of(report.restored)},
       {"removed", texts_of(report.removed)},
       {"left_alone", files_of(report.left_alone)},
       {"failed", files_of(report.failed)},
       {"not_undoable", json::array(report.not_undoable.begin(), report.not_undoable.end())}});
}

Task<Response> list_approvals(const Call& call) {
  const auto page = co_await call.services.host.approvals(call.key->tenant, page_asked(call));
  co_return co_await in_small_pool([&] { return list_of(page.items, page.next); });
}

Task<Response> answer_approval(const Call& call) {
  const Field body = body_of(call, {"decision", "reason"});
  const bool allows = choice_of(body.at("decision").text(), "decision", {"allow", "deny"}) == 0;
  const auto given = body.find("reason");
  const std::string reason = given ? given->text() : "";
  if (reason.size() > max_reason_bytes) given->reject("this is over 10,000 bytes; shorten it");
  const std::string& by = call.key->name;
  const Approval approval = allows ? Approval::allow(by, reason) : Approval::deny(reason, by);
  co_await call.services.host.answer(call.key->tenant, call.id, approval);
  co_return json_response(
      {{"id", call.id}, {"decision", allows ? "allow" : "deny"}, {"decided_by", by}});
}

Task<Response> show_key(const Call& call) {
  co_return json_response(to_json(*call.key));
}

Task<Response> list_hooks(const Call& call) {
  json::array hooks;
  for (const HookStats& hook : policy_of(call.services.agent).hooks().stats()) {
    const auto micros = [](Duration time) { return static_cast<double>(time / 1ns) / 1000; };
    hooks.push_back({{"name", hook.name},
                     {"timing", to_string(hook.timing)},
                     {"calls", hook.calls},
                     {"failures", hook.failures},
                     {"async", hook.async},
                     {"p50_us", micros(hook.p50)},
                     {"p99_us", micros(hook.p99)},
                     {"max_us", micros(hook.max)}});
  }
  co_return json_response(json::object{{"data", std::move(hooks)}});
}

Task<Response> show_metrics(const Call& call) {
  std::map<SessionStatus, std::int64_t> census;
  try {
    if (call.services.host.is_connected()) census = co_await call.services.host.count_by_status();
  } catch (const JournalError& error) {
    log_warning("the sessions were not counted anew: {}", error.what());
  }
  co_return Response{200, "text/plain; version=0.0.4; charset=utf-8",
                     call.services.metrics.text(census)};
}

Task<Response> show_health(const Call& call) {
  if (call.services.draining) throw HttpError{503, "the server is draining; use another", 5s};
  require_connected(call);
  if (call.services.volume) call.services.volume->require_seen();
  co_return json_response(json::object{{"status", "ok"}});
}

Task<Response> show_openapi(const Call& /*call*/) {
  co_return asset("openapi.json");
}

Task<Response> show_console(const Call& call) {
  co_return asset("console/" + (call.id.empty() ? "index.html" : call.id));
}

}  // namespace

std::span<const Route> routes() {
  using enum Role;
  static const auto table = std::to_array<Route>({
      {"POST", "/v1/sessions", {use}, create_session},
      {"GET", "/v1/sessions", {use, approve}, list_sessions},
      {"GET", "/v1/sessions/{id}", {use, approve}, show_session},
      {"DELETE", "/v1/sessions/{id}", {use}, delete_session},
      {"POST", "/v1/sessions/{id}/messages", {use}, send_message},
      {"GET", "/v1/sessions/{id}/events", {use, approve}, stream_events},
      {"GET", "/v1/sessions/{id}/audit", {use, approve}, show_audit},
      {"GET", "/v1/sessions/{id}/diff", {use, approve}, show_diff},
      {"POST", "/v1/sessions/{id}/cancel", {use}, cancel_run},
      {"POST", "/v1/sessions/{id}/undo", {use}, undo_steps},
      {"GET", "/v1/approvals", {use, approve}, list_approvals},
      {"POST", "/v1/approvals/{id}", {approve}, answer_approval},
      {"GET", "/v1/key", {use, approve, administer}, show_key},
      {"GET", "/v1/hooks", {administer}, list_hooks},
      {"GET", "/metrics", {administer}, show_metrics},
      {"GET", "/healthz", {}, show_health},
      {"GET", "/openapi.json", {}, show_openapi},
      {"GET", "/", {}, show_console},
      {"GET", "/console/{id}", {}, show_console},
  });
  return table;
}

}  // namespace tenter::app
