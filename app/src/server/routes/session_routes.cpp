#include <tenter/io/random.hpp>

#include "assembly/assembly.hpp"
#include "assembly/small_pools.hpp"
#include "server/routes/groups.hpp"
#include "server/services/parameters.hpp"
#include "server/services/tenant_folders.hpp"
#include "settings/folders.hpp"

namespace tenter::app {
namespace {

Task<Response> create_session(const Call& call) {
  const Field body = body_of(call, {"workspace", "metadata", "agent"});
  const auto named = body.find("workspace");
  Metadata metadata;
  if (const auto given = body.find("metadata")) {
    for (const auto& member : given->object()) {
      if (member.key().starts_with("tenter."))
        given->reject("keys that start with tenter. are reserved");
      if (const auto value = given->find(member.key())) metadata[member.key()] = value->text();
    }
  }
  const auto given_agent = body.find("agent");
  SessionAgent agent = given_agent ? parse_session_agent(given_agent->value()) : SessionAgent{};
  const std::string key = idempotency_key_of(call);
  const std::string name = named ? named->text() : random_hex(8);
  require_connected(call);
  co_await require_mounted(call.services.volume);
  Workspace workspace = co_await in_workspace_pool(
      [&] { return tenants_workspace(call.services.workspace_root, call.key->tenant, name); });
  const std::filesystem::path folder = workspace.root();
  std::optional<HostedSession> session;
  std::exception_ptr failure;
  try {
    session = co_await call.services.host.create(call.key->tenant, std::move(workspace),
                                                 std::move(metadata), std::move(agent), key);
  } catch (const JournalError&) {
    if (!key.empty()) throw;  // It may have been stored, and a repeat would then give it out.
    failure = std::current_exception();
  } catch (...) {
    failure = std::current_exception();
  }
  const bool is_in_use = session && session->workspace == folder;
  if (!is_in_use && !named) {
    std::error_code not_empty;
    co_await in_workspace_pool([&] { std::filesystem::remove(folder, not_empty); });
  }
  if (!session) std::rethrow_exception(failure);
  if (!is_in_use && named) {
    throw HttpError{
        409,
        "this idempotency key was used for another workspace; give each session its own",
        {},
        "key_reused"};
  }
  co_return json_response(to_json(*session), 201);
}

Task<Response> list_sessions(const Call& call) {
  std::optional<SessionStatus> status;
  if (const auto given = call.query.find("status"); given != call.query.end()) {
    status =
        choice_of<SessionStatus>(given->second, "status", {"idle", "queued", "running", "waiting"});
  }
  constexpr std::string_view prefix = "metadata.";
  Metadata metadata;
  for (const auto& [name, value] : call.query) {
    if (name.starts_with(prefix)) metadata[name.substr(prefix.size())] = value;
  }
  SessionFilter filter{.status = status, .metadata = std::move(metadata)};
  const auto page =
      co_await call.services.host.sessions(call.key->tenant, page_asked(call), std::move(filter));
  co_return co_await in_small_pool([&] { return list_of(page.items, page.next); });
}

Task<Response> show_session(const Call& call) {
  co_return json_response(to_json(co_await call.services.host.find(call.session())));
}

Task<Response> show_agent(const Call& call) {
  co_return json_response(to_json(co_await call.services.host.agent_of(call.session())));
}

}  // namespace

Routes session_routes() {
  using enum Role;
  return {
      {"POST", "/v1/sessions", {use}, create_session},
      {"GET",
       "/v1/sessions",
       {use, approve},
       list_sessions,
       {"limit", "after", "status", "metadata.*"}},
      {"GET", "/v1/sessions/{id}", {use, approve}, show_session},
      {"GET", "/v1/sessions/{id}/agent", {use, approve}, show_agent},
  };
}

}  // namespace tenter::app
