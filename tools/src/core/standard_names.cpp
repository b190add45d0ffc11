#include "core/standard_names.hpp"

#include <algorithm>
#include <array>

#include <boost/algorithm/string/predicate.hpp>

#include "text/json_text.hpp"

namespace tenter {
namespace {

enum class Access { reads, writes, runs, fetches, none, unknown };

struct StandardName {
  std::string_view name;
  std::string_view external;
  Access access;
  ToolKind kind;
};

constexpr auto standard_names = std::to_array<StandardName>({
    {list_resources_tool, "ListMcpResourcesTool", Access::none, ToolKind::read},
    {read_resource_tool, "ReadMcpResourceTool", Access::unknown, ToolKind::read},
    {"read_file", "Read", Access::reads, ToolKind::read},
    {"write_file", "Write", Access::writes, ToolKind::edit},
    {"patch_file", "Edit", Access::writes, ToolKind::edit},
    {"search", "Grep", Access::reads, ToolKind::search},
    {"list_files", "Glob", Access::reads, ToolKind::search},
    {"run_command", "Bash", Access::runs, ToolKind::execute},
    {fetch_tool, "WebFetch", Access::fetches, ToolKind::fetch},
    {process_tool, process_tool, Access::none, ToolKind::execute},
    {skill_tool, "Skill", Access::none, ToolKind::read},
    {spawn_tool, "Agent", Access::none, ToolKind::other},
    {question_tool, "AskUserQuestion", Access::none, ToolKind::other},
});

const StandardName* find_standard(std::string_view tool) {
  const auto* found = std::ranges::find(standard_names, tool, &StandardName::name);
  return found == standard_names.end() ? nullptr : found;
}

}  // namespace

std::string_view to_string(ToolKind kind) {
  static constexpr auto names =
      std::to_array<std::string_view>({"other", "read", "search", "edit", "execute", "fetch"});
  return names.at(static_cast<std::size_t>(kind));
}

bool is_standard_tool(std::string_view name) {
  return find_standard(internal_name(name)) != nullptr;
}

ToolKind standard_kind(std::string_view tool) {
  const StandardName* standard = find_standard(tool);
  return standard ? standard->kind : ToolKind::other;
}

std::string_view external_name(std::string_view tool) {
  const StandardName* standard = find_standard(tool);
  return standard ? standard->external : tool;
}

std::string_view standard_spelling(std::string_view name) {
  using boost::algorithm::iequals;
  if (name == "Task") return "Agent";  // Claude Code's earlier name, which it still takes.
  for (const StandardName& standard : standard_names) {
    if (iequals(name, standard.name) || iequals(name, standard.external)) return standard.external;
  }
  return name;
}

std::string_view internal_name(std::string_view name) {
  const auto* found =
      std::ranges::find(standard_names, standard_spelling(name), &StandardName::external);
  return found == standard_names.end() ? name : found->name;
}

Effects assumed_effects(std::string_view tool, const json::object& args,
                        const std::filesystem::path& workspace) {
  const StandardName* standard = find_standard(tool);
  if (!standard || standard->access == Access::unknown) return {.unknown = true};
  if (standard->access == Access::none) return {};
  if (standard->access == Access::runs)
    return {.commands = {std::string{string_in(args, "command")}}};
  if (standard->access == Access::fetches) return {.urls = {std::string{string_in(args, "url")}}};

  const auto root = workspace.empty() ? std::filesystem::current_path() : workspace;
  const ResolvedPath path{root, (root / string_in(args, "path")).lexically_normal()};
  return standard->access == Access::reads ? Effects{.reads = {path}} : Effects{.writes = {path}};
}

}  // namespace tenter
