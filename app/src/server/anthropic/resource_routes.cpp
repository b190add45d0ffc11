#include "server/anthropic/collection.hpp"
#include "server/anthropic/groups.hpp"
#include "server/anthropic/mounts.hpp"
#include "server/files/workspace_files.hpp"

namespace tenter::app::anthropic {
namespace {

json::array& resources_of(Document& session) {
  return session.body.at("resources").as_array();
}

json::value* find_resource(Document& session, std::string_view id) {
  json::array& resources = resources_of(session);
  auto* found = std::ranges::find_if(
      resources, [&](const json::value& resource) { return resource.at("id").as_string() == id; });
  if (found != resources.end()) return found;
  throw HttpError{404, "there is no such resource; list the session's resources to find its id"};
}

Task<Response> add_to_session(const Call& call) {
  json::object resource = co_await resource_of(call, Field{call.body, "the body"});
  const auto add = [&](Document& session) {
    require_unarchived(session.body);
    add_resource(resources_of(session), resource);
  };
  const Collection sessions{call, "session"};
  Document trial = co_await sessions.get(call.id);
  add(trial);  // so that a resource which is refused replaces no file
  const HostedSession hosted = co_await find_within_reach(call);
  co_await mount(call, hosted.workspace, resource);
  co_await sessions.change(call.id, add);
  co_return json_response(resource);
}

Task<Response> list_resources(const Call& call) {
  const std::size_t limit = limit_asked(call, 1000, 1000);
  const Collection sessions{call, "session"};
  Document session = co_await sessions.get(call.id);
  const std::string page = text_asked(call, "page");
  const json::value* end = resources_of(session).end();
  const json::value* next =
      page.empty() ? resources_of(session).begin() : find_resource(session, page);
  json::array data;
  for (; next != end && data.size() < limit; ++next) data.push_back(*next);
  co_return json_response(page_of(std::move(data), next == end ? "" : next->at("id").as_string()));
}

Task<Response> show_resource(const Call& call) {
  const Collection sessions{call, "session"};
  Document session = co_await sessions.get(call.id);
  co_return json_response(*find_resource(session, call.item));
}

Task<Response> delete_resource(const Call& call) {
  const Collection sessions{call, "session"};
  Document session = co_await sessions.get(call.id);
  require_unarchived(session.body);
  const std::string place = place_of(*find_resource(session, call.item));
  const HostedSession hosted = co_await find_within_reach(call);
  try {
    co_await delete_file(call.services, hosted.workspace, place);
  } catch (const HttpError& error) {
    if (error.status != 404) throw;  // The agent may have removed it.
  }
  const auto forget = [&](Document& latest) {
    resources_of(latest).erase(find_resource(latest, call.item));
  };
  co_await sessions.change(call.id, forget);
  co_return json_response({{"id", call.item},
                           {"session_resource_id", call.item},
                           {"type", "session_resource_deleted"}});
}

}  // namespace

Routes resource_routes() {
  using enum Role;
  return {
      {"POST", "/anthropic/v1/sessions/{id}/resources", {use}, add_to_session},
      {"GET",
       "/anthropic/v1/sessions/{id}/resources",
       {use, approve},
       list_resources,
       {"limit", "page"}},
      {"GET", "/anthropic/v1/sessions/{id}/resources/{item}", {use, approve}, show_resource},
      {"DELETE", "/anthropic/v1/sessions/{id}/resources/{item}", {use}, delete_resource},
  };
}

}  // namespace tenter::app::anthropic
