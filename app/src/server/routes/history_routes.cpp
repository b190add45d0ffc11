#include <tenter/io/random.hpp>
#include <tenter/io/text.hpp>
#include <tenter/runtime/redacted_diff.hpp>

#include "assembly/assembly.hpp"
#include "assembly/small_pools.hpp"
#include "flags/time_flag.hpp"
#include "server/routes/groups.hpp"
#include "server/services/parameters.hpp"

namespace tenter::app {
namespace {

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

Task<Response> show_audit(const Call& call) {
  co_await call.services.host.find(call.session());
  const auto after = number_asked<std::size_t>(call, "after").value_or(0);
  const auto limit = number_asked<std::size_t>(call, "limit").value_or(SIZE_MAX);
  if (limit == 0) throw std::invalid_argument{"a page's limit is at least 1"};
  AuditTrail trail = co_await call.services.agent.journal().audit(
      call.id, {.step = number_asked<int>(call, "step")});
  if (!trail.damage.empty())
    throw HttpError{500, "the trail is damaged: " + trail.damage + "; compare it with a backup"};
  co_return co_await in_small_pool([&] {
    auto& calls = trail.calls;
    calls.erase(calls.begin(),
                calls.begin() + static_cast<std::ptrdiff_t>(std::min(after, calls.size())));
    if (calls.size() <= limit) return list_of(calls);
    calls.resize(limit);
    return list_of(calls, std::to_string(after + limit));
  });
}

AuditFilter filter_asked(const Call& call) {
  AuditFilter filter{.tool = text_asked(call, "tool"),
                     .path = text_asked(call, "path"),
                     .since = parse_time_flag("since", text_asked(call, "since")),
                     .until = parse_time_flag("until", text_asked(call, "until"), Edge::end),
                     .host = text_asked(call, "host"),
                     .decided_by = text_asked(call, "decided_by"),
                     .hook = text_asked(call, "hook"),
                     .text = text_asked(call, "text")};
  if (const std::string outcome = text_asked(call, "outcome"); !outcome.empty()) {
    filter.outcome = choice_of<Outcome>(
        outcome, "outcome", {"ok", "error", "skipped", "denied", "cancelled", "unknown"});
  }
  return filter;
}

Task<Response> search_audit(const Call& call) {
  auto [after, limit] = page_asked(call);
  AuditQuery query{.filter = filter_asked(call),
                   .tenant = call.key->tenant,
                   .limit = limit,
                   .after = std::move(after)};
  const AuditPage page = co_await call.services.agent.journal().search(std::move(query));
  co_return co_await in_small_pool([&] {
    json::array data;
    for (const FoundCall& found : page.calls) data.emplace_back(to_json(found));
    json::object list{{"data", std::move(data)}};
    if (!page.next.empty()) list["next"] = page.next;
    for (const auto& [session, damage] : page.damaged) {
      list.emplace("damaged", json::array{})
          .first->value()
          .get_array()
          .push_back({{"session_id", session}, {"damage", damage}});
    }
    return json_response(list);
  });
}

Task<Response> show_diff(const Call& call) {
  co_await find_within_reach(call);
  // Only the role `use` may read a session's files as they are.
  const bool redacts =
      number_asked<int>(call, "redact").value_or(0) != 0 || !call.key->roles.contains(Role::use);
  SessionDiff diff = co_await call.services.agent.snapshots().diff(
      call.services.agent.journal(), call.id, number_asked<int>(call, "step"),
      redacts ? PatchForm::for_reading : PatchForm::portable);
  const HookManager hooks = policy_of(call.services.agent).hooks();
  co_return co_await in_small_pool([&] {
    if (redacts) diff.patch = redacted_patch(diff.patch, hooks);
    return json_response(
        {{"patch", to_utf8(std::move(diff.patch))}, {"notes", texts_of(diff.notes)}});
  });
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

Task<Response> fork_at_step(const Call& call) {
  ForkOptions options{call.services.workspace_root / call.key->tenant / random_hex(8)};
  const Field body = body_of(call, {"to_step"});
  if (const auto step = body.find("to_step"))
    options.to_step = static_cast<int>(std::min<std::int64_t>(step->count(), INT32_MAX));
  std::string key = idempotency_key_of(call);
  co_await require_mounted(call.services.volume);
  const HostedFork fork =
      co_await call.services.host.fork(call.session(), std::move(options), std::move(key));
  json::object session = to_json(fork.session);
  session["notes"] = texts_of(fork.notes);
  co_return json_response(session, 201);
}

}  // namespace

Routes history_routes() {
  using enum Role;
  return {
      {"GET",
       "/v1/audit",
       {use, approve},
       search_audit,
       {"tool", "outcome", "path", "host", "decided_by", "hook", "text", "since", "until", "limit",
        "after"}},
      {"GET", "/v1/sessions/{id}/audit", {use, approve}, show_audit, {"step", "limit", "after"}},
      {"GET", "/v1/sessions/{id}/diff", {use, approve}, show_diff, {"step", "redact"}},
      {"POST", "/v1/sessions/{id}/undo", {use}, undo_steps},
      {"POST", "/v1/sessions/{id}/fork", {use}, fork_at_step},
  };
}

}  // namespace tenter::app
