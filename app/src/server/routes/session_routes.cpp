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

}  // namespace

Routes session_routes() {
  using enum Role;
  return {
      {"POST", "/v1/sessions", {use}, create_session},
      {"GET", "/v1/sessions", {use, approve}, list_sessions, {"limit", "after", "status"}},
      {"GET", "/v1/sessions/{id}", {use, approve}, show_session},
  };
}

}  // namespace tenter::app
