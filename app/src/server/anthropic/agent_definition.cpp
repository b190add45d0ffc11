#include "server/anthropic/agent_definition.hpp"

#include <array>

#include <re2/re2.h>

#include <tenter/io/text.hpp>

#include "assembly/assembly.hpp"
#include "text/json_text.hpp"

namespace tenter::app::anthropic {
namespace {

constexpr std::size_t max_system_characters = 100'000;
constexpr std::size_t max_tools = 128;
constexpr std::string_view toolset_type = "agent_toolset_20260401";

struct StandardTool {
  std::string_view toolset_name;
  std::string_view name;
  /// For this tool alone. Without a star, a rule would also cover the tool's relatives.
  std::string_view rule;
  bool has_file_path = false;
};

constexpr std::array<StandardTool, 8> standard_tools{{{"bash", "run_command", "run_command"},
                                                      {"bash", "use_process", "use_process"},
                                                      {"edit", "patch_file", "patch_file*", true},
                                                      {"read", "read_file", "read_file*", true},
                                                      {"write", "write_file", "write_file", true},
                                                      {"glob", "list_files", "list_files"},
                                                      {"grep", "search", "search"},
                                                      {"web_fetch", "web_fetch", "web_fetch"}}};
constexpr std::string_view search_tool = "web_search";

const StandardTool* find_tool(std::string_view name, std::string_view StandardTool::* by) {
  const auto* found = std::ranges::find(standard_tools, name, by);
  return found == standard_tools.end() ? nullptr : found;
}

/// The operator's name for the model: `id`, with or without a provider before it.
std::optional<std::string> offered_as(std::string_view id, const Agent& offer) {
  for (const std::string& name : offer.model_names()) {
    if (name == id || name.substr(name.find(':') + 1) == id) return name;
  }
  return std::nullopt;
}

/// Empty for the operator's default, which stands in for Claude models, so that programs that were
/// written for those run unchanged.
std::string model_for(std::string_view id, const Agent& offer) {
  if (auto name = offered_as(id, offer)) return std::move(*name);
  if (id.starts_with("claude-")) return {};
  throw std::invalid_argument{fmt::format("the model \"{}\" is not on offer; choose one of {}",
                                          preview(id), fmt::join(offer.model_names(), ", "))};
}

std::string_view model_id_of(const json::object& agent) {
  return string_in(agent.at("model").as_object(), "id");
}

json::object model_of(const Field& given, const Agent& offer) {
  if (given.value().is_object()) {
    given.allow_only({"id", "effort", "inference_geo", "speed"});
    for (const auto* name : {"effort", "inference_geo"})
      refuse_if_given(given, name, "leave it out, as the operator sets the model up");
    if (const auto speed = given.find("speed"); speed && speed->text() != "standard")
      refuse(speed->key(), "leave it out, or give standard");
  }
  const std::string id = text_of(given.value().is_object() ? given.at("id") : given, 256);
  model_for(id, offer);
  return {{"id", id}};
}

json::object policy_of(const Field& given) {
  given.allow_only({"type"});
  return {{"type", type_of(given, {"always_allow", "always_ask", "auto"},
                           "use always_allow, always_ask or auto")}};
}

json::object with_settings(json::object config, const Field& given) {
  if (const auto enabled = given.find("enabled")) config["enabled"] = enabled->flag();
  if (const auto policy = given.find("permission_policy"))
    config["permission_policy"] = policy_of(*policy);
  return config;
}

json::object tool_config(json::object config, std::string_view name) {
  config.insert({{"name", name}, {"type", name}});
  if (name == "web_fetch") config["url_sources"] = nullptr;
  return config;
}

json::object config_of(const Field& given, const json::object& defaults) {
  const std::string name = given.at("name").text();
  json::object config = with_settings(defaults, given);
  if (name == search_tool && flag_in(config, "enabled"))
    refuse(fmt::format("the tool {}", name), "disable it, or declare a custom tool for it");
  if (name != search_tool && !find_tool(name, &StandardTool::toolset_name))
    given.at("name").reject("the tools are bash, edit, read, write, glob, grep and web_fetch");
  given.allow_only({"name", "type", "enabled", "permission_policy", "url_sources",
                    "allowed_domains", "blocked_domains"});
  for (const auto* key : {"url_sources", "allowed_domains", "blocked_domains"})
    refuse_if_given(given, key, "leave it out, as the operator's rules decide each host");
  if (const auto type = given.find("type"); type && type->text() != name)
    type->reject("this must be the same as the name");
  return tool_config(std::move(config), name);
}

const json::object* config_named(const json::array& configs, std::string_view name) {
  for (const json::value& config : configs) {
    if (string_in(config.as_object(), "name") == name) return &config.as_object();
  }
  return nullptr;
}

json::object toolset_of(const Field& given) {
  given.allow_only({"type", "configs", "default_config"});
  json::object defaults{{"enabled", true},
                        {"permission_policy", json::object{{"type", "always_allow"}}}};
  if (const auto usual = given.find("default_config")) {
    usual->allow_only({"enabled", "permission_policy"});
    defaults = with_settings(std::move(defaults), *usual);
  }
  json::array configs;
  if (const auto listed = given.find("configs")) {
    for (const Field& config : listed->items()) {
      if (config_named(configs, config.at("name").text()))
        config.reject("this tool has two configs; remove one");
      configs.emplace_back(config_of(config, defaults));
    }
  }
  // The answer says that it is off, though the toolset's default would have it on.
  if (!config_named(configs, search_tool) && flag_in(defaults, "enabled"))
    configs.emplace_back(tool_config(defaults, search_tool)).as_object()["enabled"] = false;
  return {{"type", toolset_type}, {"default_config", defaults}, {"configs", configs}};
}

json::object custom_tool_of(const Field& given) {
  static const RE2 name_form{R"([\w-]{1,64})"};
  given.allow_only({"type", "name", "description", "input_schema", "permission_policy"});
  const std::string name = given.at("name").text();
  if (!RE2::FullMatch(name, name_form))
    given.at("name").reject("a name has 1 to 64 letters, digits, underscores and hyphens");
  json::object schema = given.at("input_schema").object();
  if (schema.emplace("type", "object").first->value() != "object")
    given.at("input_schema").reject("its type must be object");
  json::object tool{{"type", "custom"},
                    {"name", name},
                    {"description", given.at("description").text()},
                    {"input_schema", schema}};
  if (const auto policy = given.find("permission_policy"))
    tool["permission_policy"] = policy_of(*policy);
  return tool;
}

json::array tools_of(const Field& given) {
  json::array tools;
  std::set<std::string> names;
  for (const Field& tool : given.items()) {
    const bool is_custom = type_of(tool, {"custom", toolset_type},
                                   "use agent_toolset_20260401 or custom tools") == "custom";
    if (!names.insert(is_custom ? tool.at("name").text() : "the toolset").second)
      tool.reject("this tool is there twice; remove one");
    if (names.size() > max_tools) given.reject("there are over 128 tools; remove some");
    tools.emplace_back(is_custom ? custom_tool_of(tool) : toolset_of(tool));
  }
  return tools;
}

bool asks(const json::object& config) {
  const json::object* policy = object_in(config, "permission_policy");
  return policy && string_in(*policy, "type") == "always_ask";
}

void add_toolset(Restrictions& restrictions, const json::object& toolset, const Agent& offer) {
  for (const StandardTool& tool : standard_tools) {
    if (tool.name == "web_fetch" && tenter::policy_of(offer).settings().sandbox.network == false)
      continue;
    const json::object* config = config_named(toolset.at("configs").as_array(), tool.toolset_name);
    if (!config) config = &toolset.at("default_config").as_object();
    if (!flag_in(*config, "enabled")) continue;
    restrictions.tools->emplace_back(tool.name);
    if (asks(*config)) restrictions.ask.emplace_back(tool.rule);
  }
}

}  // namespace

void patch_definition(json::object& agent, const Field& body, const Agent& offer) {
  refuse_if_given(body, "mcp_servers", "declare their tools as custom tools");
  refuse_if_given(body, "skills", "put their text in the system prompt, or mount their files");
  refuse_if_given(body, "multiagent", "create a session for each agent");
  if (const auto identity = body.find("execution_identity")) {
    type_of(*identity, {"service_account"}, "leave it out");
    identity->allow_only({"type"});
  }
  agent.insert({{"mcp_servers", json::array{}},
                {"skills", json::array{}},
                {"tools", json::array{}},
                {"multiagent", nullptr},
                {"execution_identity", json::object{{"type", "service_account"}}}});

  if (!agent.contains("model") || body.find("model"))
    agent["model"] = model_of(body.at("model"), offer);
  patch_text(agent, body, "system", max_system_characters);
  if (agent["system"] == "") agent["system"] = nullptr;
  if (body.object().contains("tools")) agent["tools"] = json::array{};
  if (const auto tools = body.find("tools")) agent["tools"] = tools_of(*tools);
}

json::object shown_agent(json::object agent, const Agent& offer) {
  const std::string_view id = model_id_of(agent);
  if (id.starts_with("claude-") && !offered_as(id, offer))
    agent["model"] = json::object{{"id", offer.model_name()}};
  return agent;
}

SessionAgent session_agent_of(const json::object& agent, const Agent& offer) {
  SessionAgent made{.model = model_for(model_id_of(agent), offer),
                    .system = std::string{string_in(agent, "system")}};
  // An empty one would give the prompt for coding.
  if (made.system.empty()) made.system = "You are a helpful assistant.";
  made.restrictions.tools.emplace();
  for (const json::value& item : agent.at("tools").as_array()) {
    const json::object& tool = item.as_object();
    if (string_in(tool, "type") == toolset_type) {
      add_toolset(made.restrictions, tool, offer);
      continue;
    }
    const std::string name{string_in(tool, "name")};
    made.client_tools.push_back(
        {name, std::string{string_in(tool, "description")}, tool.at("input_schema")});
    if (asks(tool)) made.restrictions.ask.push_back(name);
  }
  return made;
}

std::set<std::string, std::less<>> custom_tools_of(const json::object& agent) {
  std::set<std::string, std::less<>> names;
  for (const json::value& tool : agent.at("tools").as_array()) {
    if (tool.at("type") == "custom") names.emplace(string_in(tool.as_object(), "name"));
  }
  return names;
}

std::string_view toolset_name(std::string_view tool) {
  const StandardTool* found = find_tool(tool, &StandardTool::name);
  // The arguments of `use_process` are not those of `bash`.
  return found && tool != "use_process" ? found->toolset_name : tool;
}

json::object toolset_input(std::string_view tool, json::object args) {
  const StandardTool* found = find_tool(tool, &StandardTool::name);
  if (!found || !found->has_file_path || !args.contains("path")) return args;
  const json::value path = args.at("path");
  args.erase("path");
  args["file_path"] = path;
  return args;
}

}  // namespace tenter::app::anthropic
