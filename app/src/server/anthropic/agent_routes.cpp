#include "server/anthropic/agent_definition.hpp"
#include "server/anthropic/collection.hpp"
#include "server/anthropic/groups.hpp"

namespace tenter::app::anthropic {
namespace {

constexpr std::size_t max_description_characters = 2048;
constexpr std::size_t max_versions_in_page = 20;

Response agent_response(const Call& call, Document agent) {
  return json_response(shown_agent(std::move(agent.body), call.services.agent));
}

void patch_agent(json::object& agent, const Call& call, const Field& body) {
  patch_name(agent, body);
  patch_text(agent, body, "description", max_description_characters);
  if (agent["description"] == "") agent["description"] = nullptr;
  patch_metadata(agent, body);
  patch_definition(agent, body, call.services.agent);
}

Task<Response> create_agent(const Call& call) {
  json::object agent{{"version", 1}};
  patch_agent(agent, call,
              body_of(call, {"name", "description", "metadata", "model", "system", "tools",
                             "mcp_servers", "skills", "multiagent", "execution_identity"}));
  const Collection agents{call, "agent"};
  co_return agent_response(call, co_await agents.create(new_id(call, "agent"), std::move(agent)));
}

Task<Response> update_agent(const Call& call) {
  const Field body =
      body_of(call, {"version", "name", "description", "metadata", "model", "system", "tools",
                     "mcp_servers", "skills", "multiagent", "execution_identity"});
  const auto edit = [&](Document& agent) {
    require_unarchived(agent.body);
    if (const auto known = body.find("version"); known && known->count() != agent.version) {
      throw HttpError{409, fmt::format("the agent is at version {} now; retrieve it, and try again",
                                       agent.version)};
    }
    const json::object before = agent.body;
    patch_agent(agent.body, call, body);
    if (agent.body != before) agent.body["version"] = ++agent.version;
  };
  const Collection agents{call, "agent"};
  co_return agent_response(call, co_await agents.change(call.id, edit));
}

Task<Response> show_agent(const Call& call) {
  const auto version = number_asked<std::int64_t>(call, "version");
  if (version == 0) throw std::invalid_argument{"version must be at least 1"};
  const Collection agents{call, "agent"};
  Document latest = co_await agents.get(call.id);
  if (!version) co_return agent_response(call, std::move(latest));
  Document earlier = co_await agents.get(call.id, *version);
  earlier.body["archived_at"] = latest.body["archived_at"];
  co_return agent_response(call, std::move(earlier));
}

Task<Response> list_agents(const Call& call) {
  const Collection::View view = [&](Document agent) -> Task<std::optional<json::object>> {
    co_return shown_agent(std::move(agent.body), call.services.agent);
  };
  const Collection agents{call, "agent"};
  co_return co_await agents.list(view);
}

Task<Response> list_versions(const Call& call) {
  const std::size_t limit =
      std::min(limit_asked(call, max_versions_in_page, 1000), max_versions_in_page);
  const std::int64_t below = number_asked<std::int64_t>(call, "page").value_or(INT64_MAX);
  const Collection agents{call, "agent"};
  const Document latest = co_await agents.get(call.id);
  std::vector<Document> versions = co_await agents.documents().versions(call.id, below, limit);
  json::array data;
  std::string next;
  for (Document& agent : versions) {
    agent.body["archived_at"] = latest.body.at("archived_at");
    data.emplace_back(shown_agent(std::move(agent.body), call.services.agent));
    next = agent.version > 1 ? std::to_string(agent.version) : "";
  }
  co_return co_await large_response(page_of(std::move(data), next));
}

Task<Response> archive_agent(const Call& call) {
  body_of(call, {});
  const Collection agents{call, "agent"};
  co_return agent_response(call, co_await agents.archive(call.id));
}

/// Anthropic's API has no such route, but a tenant at its limit needs one.
Task<Response> delete_agent(const Call& call) {
  const Collection agents{call, "agent"};
  co_await agents.remove(call.id);
  co_return json_response({{"id", call.id}, {"type", "agent_deleted"}});
}

}  // namespace

Routes agent_routes() {
  using enum Role;
  return {
      {"POST", "/anthropic/v1/agents", {use}, create_agent},
      {"GET",
       "/anthropic/v1/agents",
       {use, approve},
       list_agents,
       {"limit", "page", "include_archived", "created_at[gte]", "created_at[lte]"}},
      {"GET", "/anthropic/v1/agents/{id}", {use, approve}, show_agent, {"version"}},
      {"POST", "/anthropic/v1/agents/{id}", {use}, update_agent},
      {"DELETE", "/anthropic/v1/agents/{id}", {use}, delete_agent},
      {"POST", "/anthropic/v1/agents/{id}/archive", {use}, archive_agent},
      {"GET",
       "/anthropic/v1/agents/{id}/versions",
       {use, approve},
       list_versions,
       {"limit", "page"}},
  };
}

}  // namespace tenter::app::anthropic
