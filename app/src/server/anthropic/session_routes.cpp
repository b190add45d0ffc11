#include "server/anthropic/agent_definition.hpp"
#include "server/anthropic/collection.hpp"
#include "server/anthropic/event_shapes.hpp"
#include "server/anthropic/groups.hpp"
#include "server/anthropic/history.hpp"
#include "server/anthropic/read_mark.hpp"
#include "server/anthropic/session_creation.hpp"
#include "text/json_text.hpp"

namespace tenter::app::anthropic {
namespace {

using namespace std::chrono_literals;

bool is_working(const HostedSession& hosted) {
  return hosted.status == SessionStatus::queued || hosted.status == SessionStatus::running;
}

json::object usage_of(const Usage& usage) {
  constexpr std::int64_t cent = 10'000'000;
  json::object out = model_usage(to_json(usage));
  out.erase("cache_creation_input_tokens");
  out["cache_creation"] = json::object{{"ephemeral_5m_input_tokens", usage.cache_write_tokens}};
  if (usage.cost) {
    out["list_cost"] = {{"amount", std::to_string((*usage.cost + cent / 2) / cent)},
                        {"currency", "USD"}};
  }
  return out;
}

/// What the document describes, with what the host knows.
json::object shown_session(const Call& call, json::object session, const HostedSession& hosted) {
  session["agent"] = shown_agent(session.at("agent").as_object(), call.services.agent);
  const std::string_view status = is_working(hosted) ? "running" : "idle";
  const WallTime end =
      parse_time(string_in(session, "archived_at")).value_or(std::chrono::system_clock::now());
  const std::chrono::duration<double> duration = end - hosted.created;
  session.insert({{"status", is_archived(session) ? "terminated" : status},
                  {"usage", usage_of(hosted.usage)},
                  {"stats", json::object{{"duration_seconds", std::max(duration.count(), 0.0)}}},
                  {"async_tools", json::object{{"type", "disabled"}}},
                  {"outcome_evaluations", json::array{}},
                  {"vault_ids", json::array{}}});
  return session;
}

Task<Response> session_response(const Call& call, Document session) {
  const SessionKey key{call.key->tenant, session.id};
  const HostedSession hosted = co_await call.services.host.find(key);
  co_return json_response(shown_session(call, std::move(session.body), hosted));
}

/// To a client, a session that waits for it is idle. Its run must end before the session does.
Task<> end_waiting_run(const Call& call) {
  SessionHost& host = call.services.host;
  HostedSession hosted = co_await host.find(call.session());
  if (is_working(hosted)) {
    throw HttpError{409,
                    "the session is running; send user.interrupt, and wait until it is idle",
                    {},
                    "session_busy"};
  }
  const auto unfinished = co_await unfinished_messages(call);
  // The last first, so that none of them starts.
  for (std::size_t i = unfinished.size(); i-- > 0;) {
    const Cancellation cancellation{.message = unfinished[i].number};
    co_await host.cancel(call.session(), cancellation);
  }
  for (Duration pause = 10ms; hosted.status != SessionStatus::idle; pause *= 2) {
    if (pause > 10s) throw HttpError{409, "the session's run is still ending; try again", 2s};
    co_await sleep_for(pause);
    hosted = co_await host.find(call.session());
  }
}

Task<Response> create(const Call& call) {
  Document session = co_await create_session(call);
  co_return co_await session_response(call, std::move(session));
}

Task<Response> show_session(const Call& call) {
  const Collection sessions{call, "session"};
  Document session = co_await sessions.get(call.id);
  const HostedSession hosted = co_await call.services.host.find(call.session());
  const ReadMark mark{call};
  co_await mark.pass(hosted);
  co_return json_response(shown_session(call, std::move(session.body), hosted));
}

Task<Response> update_session(const Call& call) {
  const Field body = body_of(call, {"title", "metadata", "agent", "budget", "vault_ids"});
  for (const auto* name : {"agent", "budget", "vault_ids"}) {
    if (body.object().contains(name))
      refuse(fmt::format("changing a session's {}", name), "create another session");
  }
  const auto edit = [&](Document& session) {
    require_unarchived(session.body);
    patch_text(session.body, body, "title", max_title_characters);
    patch_metadata(session.body, body);
  };
  const Collection sessions{call, "session"};
  Document session = co_await sessions.change(call.id, edit);
  co_return co_await session_response(call, std::move(session));
}

/// Nothing if it has been deleted since it was listed.
Task<std::optional<HostedSession>> find_listed(const Call& call, std::string id) {
  const SessionKey key{call.key->tenant, std::move(id)};
  try {
    co_return co_await call.services.host.find(key);
  } catch (const HostError& error) {
    if (error.kind != HostError::Kind::not_found) throw;
    co_return std::nullopt;
  }
}

Task<Response> list_sessions(const Call& call) {
  for (const auto* name : {"deployment_id", "memory_store_id"}) {
    if (call.query.contains(name)) refuse(name, "leave it out");
  }
  const std::string agent_id = text_asked(call, "agent_id");
  const auto version = number_asked<std::int64_t>(call, "agent_version");
  if (version && agent_id.empty()) throw std::invalid_argument{"agent_version needs an agent_id"};
  const std::vector<std::string> statuses = list_asked(call, "statuses");
  for (const std::string& status : statuses)
    choice_of(status, "statuses", {"idle", "running", "rescheduling", "terminated"});

  const Collection::View view = [&](Document session) -> Task<std::optional<json::object>> {
    const json::object& agent = session.body.at("agent").as_object();
    if (!agent_id.empty() && string_in(agent, "id") != agent_id) co_return std::nullopt;
    if (version && integer_in(agent, "version") != version) co_return std::nullopt;
    const auto hosted = co_await find_listed(call, session.id);
    if (!hosted) co_return std::nullopt;
    json::object shown = shown_session(call, std::move(session.body), *hosted);
    if (!statuses.empty() && std::ranges::count(statuses, string_in(shown, "status")) == 0)
      co_return std::nullopt;
    co_return shown;
  };
  const Collection sessions{call, "session"};
  co_return co_await sessions.list(view);
}

Task<Response> archive_session(const Call& call) {
  body_of(call, {});
  const Collection sessions{call, "session"};
  co_await sessions.get(call.id);
  co_await end_waiting_run(call);
  Document session = co_await sessions.archive(call.id);
  co_return co_await session_response(call, std::move(session));
}

Task<Response> delete_session(const Call& call) {
  const Collection sessions{call, "session"};
  co_await sessions.get(call.id);
  HostedSession hosted = co_await find_within_reach(call);
  co_await end_waiting_run(call);
  co_await remove_session(call, std::move(hosted));
  co_return json_response({{"id", call.id}, {"type", "session_deleted"}});
}

}  // namespace

Routes session_routes() {
  using enum Role;
  return {
      with_images({"POST", "/anthropic/v1/sessions", {use}, create}),
      {"GET",
       "/anthropic/v1/sessions",
       {use, approve},
       list_sessions,
       {"limit", "page", "order", "include_archived", "agent_id", "agent_version", "statuses",
        "statuses[]", "created_at[gt]", "created_at[gte]", "created_at[lt]", "created_at[lte]",
        "deployment_id", "memory_store_id"}},
      {"GET", "/anthropic/v1/sessions/{id}", {use, approve}, show_session},
      {"POST", "/anthropic/v1/sessions/{id}", {use}, update_session},
      {"DELETE", "/anthropic/v1/sessions/{id}", {use}, delete_session},
      {"POST", "/anthropic/v1/sessions/{id}/archive", {use}, archive_session},
  };
}

}  // namespace tenter::app::anthropic
