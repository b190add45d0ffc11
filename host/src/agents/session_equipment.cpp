#include "agents/session_equipment.hpp"

#include <algorithm>
#include <set>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/text.hpp>

#include "core/bounded_schema.hpp"
#include "core/standard_names.hpp"
#include "core/tool_definition.hpp"
#include "permission/rule_book.hpp"
#include "settings/guard_entries.hpp"
#include "text/portable_name.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_agent_bytes = std::size_t{512} << 10U;
constexpr std::size_t max_client_tools = 128;
constexpr std::size_t max_list_entries = 256;

template <class... Values>
[[noreturn]] void refuse(fmt::format_string<Values...> text, Values&&... values) {
  throw std::invalid_argument{"the agent: " + fmt::format(text, std::forward<Values>(values)...)};
}

void choose_model(Equipment& equipment, const std::string& name) {
  if (name.empty() || name == equipment.model_name) return;
  const std::vector<OfferedModel> none;
  std::vector<std::string_view> names{equipment.model_name};
  for (const OfferedModel& other : equipment.other_models ? *equipment.other_models : none) {
    names.emplace_back(other.name);
    if (other.name != name) continue;
    equipment.model = other.model.get();
    equipment.model_name = other.name;
    equipment.options.price = other.price;
    return;
  }
  std::erase(names, "");
  if (names.empty()) refuse("the operator offers no choice of model; leave that out");
  refuse("the operator does not offer the model \"{}\"; create a session with one of {}",
         preview(name), fmt::join(names, ", "));
}

Schema schema_of(std::string_view what, const json::value& schema) {
  try {
    return Schema::bounded(schema);
  } catch (const std::invalid_argument& error) {
    refuse("{}: {}", what, error.what());
  }
}

/// It has no effects that Tenter could guard, so the calls of one reply wait side by side.
Tool tool_for(const ClientTool& tool) {
  return detail::ToolDefinition::tool_of(
      {.name = tool.name,
       .description = InternedText{tool.description},
       .schema_text = InternedText{json::serialize(tool.input_schema)},
       .schema = schema_of("the input_schema of " + tool.name, tool.input_schema),
       .options = {.read_only = true},
       .is_clients = true});
}

/// Whether the name could be taken for that of the operator's `tool`.
bool is_spelt_like(std::string_view name, std::string_view tool) {
  return standard_spelling(name) == standard_spelling(tool);
}

bool has_tool(const SessionAgent& agent, std::string_view tool) {
  const auto& listed = agent.restrictions.tools;
  return !listed || std::ranges::any_of(*listed, [&](const std::string& entry) {
    return stands_for(entry, tool) &&
           std::ranges::count(agent.client_tools, entry, &ClientTool::name) == 0;
  });
}

void check_client_tools(const SessionAgent& agent, const ToolSet& own) {
  const std::vector<ClientTool>& tools = agent.client_tools;
  if (tools.size() > max_client_tools) refuse("a session has at most 128 client tools");
  std::set<std::string_view> names;
  for (const ClientTool& tool : tools) {
    if (!is_portable_name(tool.name))
      refuse("\"{}\" is no name for a tool; use 1 to 64 letters, digits, _ or -",
             preview(tool.name));
    const auto is_named_so = [&](const Tool& other) {
      return is_spelt_like(tool.name, other.name()) && has_tool(agent, other.name());
    };
    if (!names.insert(tool.name).second || std::ranges::any_of(own.all(), is_named_so) ||
        is_spelt_like(tool.name, skill_tool) || tool.name.starts_with("mcp__"))
      refuse("the name {} belongs to another tool of the session; choose another", tool.name);
  }
}

void check_tool_names(const SessionAgent& agent, const ToolSet& own) {
  std::vector<std::string_view> names{skill_tool, list_resources_tool, read_resource_tool};
  for (const Tool& tool : own.all()) names.emplace_back(tool.name());
  for (const ClientTool& tool : agent.client_tools) names.emplace_back(tool.name);
  for (const std::string& entry : agent.restrictions.tools.value_or(std::vector<std::string>{})) {
    const auto is_meant = [&](std::string_view tool) { return stands_for(entry, tool); };
    if (!entry.starts_with("mcp__") && std::ranges::none_of(names, is_meant))
      refuse("there is no tool \"{}\"; the tools are {}", preview(entry), fmt::join(names, ", "));
  }
  // A slip in a name would leave the rule guarding nothing.
  for (const auto* rules : {&agent.restrictions.ask, &agent.restrictions.deny}) {
    for (const std::string& rule : *rules) {
      const std::string_view tool = trimmed(std::string_view{rule}.substr(0, rule.find('(')));
      if (!names_known_tool(rule) && std::ranges::count(names, tool) == 0)
        refuse("the rule {} names no tool; the tools are {}", preview(rule),
               fmt::join(names, ", "));
    }
  }
}

void check_output_schema(const json::value& schema) {
  schema_of("output_schema", schema);
  try {
    require_fully_checked(schema);
  } catch (const std::invalid_argument& error) {
    refuse("output_schema: {}", error.what());
  }
}

/// A client tool takes the place of the operator's tool with its name.
ToolSet tools_with(const std::vector<ClientTool>& clients, const ToolSet& own) {
  ToolSet tools;
  for (const Tool& tool : own.all()) {
    const auto replaces = [&](const ClientTool& one) {
      return is_spelt_like(one.name, tool.name());
    };
    if (std::ranges::none_of(clients, replaces)) tools.add(tool);
  }
  for (const ClientTool& tool : clients) tools.add(tool_for(tool));
  return tools;
}

void require_judged_network(const Restrictions& restrictions, const Equipment& equipment) {
  const auto is_for_hosts = [](const std::string& rule) {
    return PermissionRule{rule, {{}, RuleContext::List::deny_or_ask}}.host() != nullptr;
  };
  if (equipment.has_open_network && (std::ranges::any_of(restrictions.ask, is_for_hosts) ||
                                     std::ranges::any_of(restrictions.deny, is_for_hosts)))
    refuse(
        "its rules for hosts cannot hold, as the operator has given commands the machine's "
        "network; create a session without them");
}

template <class Number>
void check_limit(std::string_view name, const std::optional<Number>& asked, Number bound) {
  if (asked && !(*asked > 0)) refuse("{} must be above 0", name);
  if (asked && bound > 0 && *asked > bound)
    refuse("{} cannot be above the operator's {}; lower it", name, bound);
}

template <class Number>
void lower(Number& limit, const std::optional<Number>& asked) {
  if (asked && (limit == 0 || *asked < limit)) limit = *asked;
}

const PermissionGuard& guard_of(const Equipment& equipment) {
  static const PermissionGuard unrestricted{PermissionMode::bypass};
  return equipment.options.permission_guard ? *equipment.options.permission_guard : unrestricted;
}

}  // namespace

Equipment equipped_as(const SessionAgent& agent, Equipment equipment) {
  RunOptions& options = equipment.options;
  choose_model(equipment, agent.model);
  if (!agent.system.empty()) {
    options.system_prompt = equipment.fixed_prompt.value_or(options.system_prompt);
    append_paragraph(options.system_prompt, agent.system);
  }
  lower(options.limits.max_steps, agent.max_steps);
  lower(options.limits.token_budget, agent.token_budget);
  lower(options.limits.max_cost_usd, agent.max_cost_usd);
  if (!agent.output_schema.is_null()) options.output_schema = agent.output_schema;

  Restrictions restrictions = agent.restrictions;
  require_judged_network(restrictions, equipment);
  if (!agent.client_tools.empty())
    equipment.tools = tools_with(agent.client_tools, equipment.tools);
  for (const ClientTool& tool : agent.client_tools) {
    if (restrictions.tools) restrictions.tools->push_back(tool.name);
  }
  struct Parts {
    PermissionGuard guard;
    std::shared_ptr<const void> operators;
  };
  const auto parts = std::make_shared<const Parts>(
      Parts{guard_of(equipment).restricted(restrictions), std::move(equipment.owner)});
  options.permission_guard = &parts->guard;
  equipment.owner = parts;
  return equipment;
}

void check_agent(const SessionAgent& agent, const Equipment& equipment) {
  const auto& [mode, ask, deny, tools] = agent.restrictions;
  if (json::serialize(to_json(agent)).size() > max_agent_bytes)
    refuse("it is over 512 KiB; shorten its prompt or its tools");
  if (std::max(ask.size() + deny.size(), tools ? tools->size() : 0) > max_list_entries)
    refuse("a session has at most 256 rules, and names at most 256 tools");
  const PermissionMode bound = guard_of(equipment).mode();
  // `plan` is as good as `dontAsk` without its allow rules.
  if (mode && !is_within(*mode, bound) &&
      (mode != PermissionMode::plan || bound != PermissionMode::dont_ask)) {
    refuse("the mode {} allows more than the operator's {}; a session can only tighten that",
           to_string(*mode), to_string(bound));
  }
  const Limits& limits = equipment.options.limits;
  check_limit("max_steps", agent.max_steps, limits.max_steps);
  check_limit("token_budget", agent.token_budget, limits.token_budget);
  check_limit("max_cost_usd", agent.max_cost_usd, limits.max_cost_usd);
  check_client_tools(agent, equipment.tools);
  check_tool_names(agent, equipment.tools);
  if (!agent.output_schema.is_null()) check_output_schema(agent.output_schema);
  const Equipment own = equipped_as(agent, equipment);
  if (agent.max_cost_usd && !own.options.price)
    refuse("max_cost_usd needs a price for the model; ask the operator to set one");
}

}  // namespace tenter
