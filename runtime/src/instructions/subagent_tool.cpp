#include "instructions/subagent_tool.hpp"

#include <algorithm>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "core/standard_names.hpp"
#include "core/tool_definition.hpp"
#include "external/call_form.hpp"
#include "instructions/fair_share.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

/// Of all descriptions, which every request carries.
constexpr std::size_t max_agent_list_bytes = std::size_t{64} << 10U;

std::vector<Subagent> with_built_in(std::vector<Subagent> given) {
  given.push_back({std::string{default_subagent}, "The default, with your tools."});
  given.push_back({"explore", "Searches and reads, and changes nothing.",
                   "You can only read. Report what you find, with paths and line numbers.",
                   Restrictions{.mode = PermissionMode::plan, .deny = {"Edit"}}});
  std::vector<Subagent> all;
  for (Subagent& subagent : given) {
    std::ignore = PermissionGuard{}.restricted(subagent.restrictions);
    if (!find_subagent(all, subagent.name)) all.push_back(std::move(subagent));
  }
  return all;
}

std::string description_of(std::span<const Subagent> subagents) {
  std::vector<std::size_t> sizes;
  for (const Subagent& subagent : subagents) sizes.push_back(subagent.description.size());
  const std::size_t share = fair_share(std::move(sizes), max_agent_list_bytes);
  std::string text =
      "Gives a task to another agent, and returns its answer. It works on the same files, but sees "
      "nothing of this conversation. Several calls in one reply run at once. The agents are:";
  for (const Subagent& subagent : subagents)
    text += fmt::format("\n- {}: {}", subagent.name, head_of(subagent.description, share));
  return to_utf8(std::move(text));
}

Task<ToolResult> refuse_outside_run() {
  co_return ToolResult::error("Only a run can start a subagent.");
}

Tool tool_for(std::vector<Subagent> given) {
  const auto subagents =
      std::make_shared<const std::vector<Subagent>>(with_built_in(std::move(given)));
  // It has no effects of its own: each call of the child is judged when it is made.
  detail::ToolDefinition definition = detail::ToolDefinition::of(Tool{
      std::string{spawn_tool},
      description_of(*subagents),
      json::parse(R"({"type":"object","properties":{"prompt":{"type":"string","minLength":1},
             "agent":{"type":"string"}},"required":["prompt"],"additionalProperties":false})"),
      [](const Invocation& /*call*/) { return refuse_outside_run(); },
      {.effects = [](const json::object& /*args*/) -> Task<Effects> { co_return Effects{}; }}});
  definition.subagents = subagents;
  definition.translate = [](json::object& args) { args = native_args(spawn_tool, args); };
  return detail::ToolDefinition::tool_of(std::move(definition));
}

}  // namespace

const Subagent* find_subagent(std::span<const Subagent> subagents, std::string_view name) {
  const auto found = std::ranges::find_if(
      subagents, [&](const Subagent& subagent) { return boost::iequals(subagent.name, name); });
  return found == subagents.end() ? nullptr : &*found;
}

Tool spawn_agent_tool(std::vector<Subagent> subagents) {
  if (!subagents.empty()) return tool_for(std::move(subagents));
  static const Tool usual = tool_for({});
  return usual;
}

}  // namespace tenter
