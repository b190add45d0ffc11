#include <boost/json/serialize.hpp>

#include <tenter/host/session_agent.hpp>

#include "input/field.hpp"
#include "settings/settings_file.hpp"

namespace tenter {
namespace {

json::array array_of(const std::vector<std::string>& texts) {
  json::array array(texts.begin(), texts.end());
  return array;
}

void read_permissions(const Field& permissions, Restrictions& restrictions) {
  if (const auto allow = permissions.find("allow"); allow && !allow->items().empty())
    allow->reject("a session can only tighten the operator's policy; use ask and deny");
  permissions.allow_only({"allow", "ask", "deny"});
  if (const auto field = permissions.find("ask")) restrictions.ask = field->texts();
  if (const auto field = permissions.find("deny")) restrictions.deny = field->texts();
}

ClientTool read_client_tool(const Field& entry) {
  entry.allow_only({"name", "description", "input_schema"});
  ClientTool tool{.name = entry.at("name").text()};
  if (const auto field = entry.find("description")) tool.description = field->text();
  tool.input_schema = entry.at("input_schema").object();
  return tool;
}

}  // namespace

json::object to_json(const SessionAgent& agent) {
  const auto& [mode, ask, deny, tools] = agent.restrictions;
  json::object out;
  if (!agent.model.empty()) out["model"] = agent.model;
  if (!agent.system.empty()) out["system"] = agent.system;
  if (tools) out["tools"] = array_of(*tools);
  if (mode) out["permission_mode"] = to_string(*mode);
  if (!ask.empty() || !deny.empty())
    out["permissions"] = {{"ask", array_of(ask)}, {"deny", array_of(deny)}};
  if (agent.max_steps) out["max_steps"] = *agent.max_steps;
  if (agent.token_budget) out["token_budget"] = *agent.token_budget;
  if (agent.max_cost_usd) out["max_cost_usd"] = *agent.max_cost_usd;
  if (!agent.output_schema.is_null()) out["output_schema"] = agent.output_schema;
  json::array client_tools;
  for (const auto& [name, description, schema] : agent.client_tools)
    client_tools.push_back(
        {{"name", name}, {"description", description}, {"input_schema", schema}});
  if (!client_tools.empty()) out["client_tools"] = std::move(client_tools);
  return out;
}

SessionAgent parse_session_agent(const json::value& agent) {
  const Field given{agent, "the agent"};
  given.allow_only({"model", "system", "tools", "permission_mode", "permissions", "max_steps",
                    "token_budget", "max_cost_usd", "output_schema", "client_tools"});
  SessionAgent parsed;
  if (const auto field = given.find("model")) parsed.model = field->text();
  if (const auto field = given.find("system")) parsed.system = field->text();
  if (const auto field = given.find("tools")) parsed.restrictions.tools = field->texts();
  if (const auto field = given.find("permission_mode")) {
    const std::string name = field->text();
    parsed.restrictions.mode = field->checked([&] { return mode_named(name); });
  }
  if (const auto field = given.find("permissions")) read_permissions(*field, parsed.restrictions);
  if (const auto field = given.find("max_steps"))
    parsed.max_steps = static_cast<int>(std::min<std::int64_t>(field->count(), INT32_MAX));
  if (const auto field = given.find("token_budget")) parsed.token_budget = field->count();
  if (const auto field = given.find("max_cost_usd")) parsed.max_cost_usd = field->dollars();
  if (const auto field = given.find("output_schema")) parsed.output_schema = field->object();
  if (const auto field = given.find("client_tools")) {
    for (const Field& entry : field->items())
      parsed.client_tools.push_back(read_client_tool(entry));
  }
  return parsed;
}

}  // namespace tenter
