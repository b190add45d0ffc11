#include "server/anthropic/collection.hpp"
#include "server/anthropic/environment.hpp"
#include "server/anthropic/groups.hpp"

namespace tenter::app::anthropic {
namespace {

constexpr std::size_t max_environment_description = 2048;

void patch_environment(json::object& environment, const Call& call) {
  const Field body = body_of(call, {"name", "description", "metadata", "config", "scope"});
  if (const auto scope = body.find("scope"); scope && scope->text() != "organization")
    refuse("a scope other than organization", "all of a tenant's keys share its environments");
  environment["scope"] = "organization";
  patch_name(environment, body);
  patch_text(environment, body, "description", max_environment_description);
  patch_metadata(environment, body);
  patch_config(environment, body, call.services.agent);
}

Task<Response> create_environment(const Call& call) {
  json::object body;
  patch_environment(body, call);
  const Collection environments{call, "environment"};
  co_return json_response((co_await environments.create(new_id(call, "env"), body)).body);
}

Task<Response> update_environment(const Call& call) {
  const auto edit = [&](Document& environment) {
    require_unarchived(environment.body);
    patch_environment(environment.body, call);
    // Here an empty value removes a key too.
    json::object& metadata = environment.body["metadata"].as_object();
    for (const auto& [key, value] : json::object{metadata}) {
      if (value == "") metadata.erase(key);
    }
  };
  const Collection environments{call, "environment"};
  co_return json_response((co_await environments.change(call.id, edit)).body);
}

Task<Response> show_environment(const Call& call) {
  const Collection environments{call, "environment"};
  co_return json_response((co_await environments.get(call.id)).body);
}

Task<Response> list_environments(const Call& call) {
  const Collection environments{call, "environment"};
  co_return co_await environments.list();
}

Task<Response> archive_environment(const Call& call) {
  body_of(call, {});
  const Collection environments{call, "environment"};
  co_return json_response((co_await environments.archive(call.id)).body);
}

Task<Response> delete_environment(const Call& call) {
  const Collection environments{call, "environment"};
  co_await environments.remove(call.id);
  co_return json_response(
      {{"id", call.id}, {"environment_id", call.id}, {"type", "environment_deleted"}});
}

}  // namespace

Routes environment_routes() {
  using enum Role;
  return {
      {"POST", "/anthropic/v1/environments", {use}, create_environment},
      {"GET",
       "/anthropic/v1/environments",
       {use, approve},
       list_environments,
       {"limit", "page", "include_archived"}},
      {"GET", "/anthropic/v1/environments/{id}", {use, approve}, show_environment},
      {"POST", "/anthropic/v1/environments/{id}", {use}, update_environment},
      {"DELETE", "/anthropic/v1/environments/{id}", {use}, delete_environment},
      {"POST", "/anthropic/v1/environments/{id}/archive", {use}, archive_environment},
  };
}

}  // namespace tenter::app::anthropic
