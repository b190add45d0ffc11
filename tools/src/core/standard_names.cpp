#include "core/standard_names.hpp"

#include <algorithm>
#include <array>

#include <boost/algorithm/string/predicate.hpp>

#include "text/json_text.hpp"

namespace tenter {
namespace {

enum class Access { reads, writes, runs, none };

struct StandardName {
  std::string_view name;
  std::string_view external;
  Access access;
};

constexpr std::array<StandardName, 7> standard_names{{
    {"read_file", "Read", Access::reads},
    {"write_file", "Write", Access::writes},
    {"patch_file", "Edit", Access::writes},
    {"search", "Grep", Access::reads},
    {"list_files", "Glob", Access::reads},
    {"run_command", "Bash", Access::runs},
    {skill_tool, "Skill", Access::none},
}};

const StandardName* find_standard(std::string_view tool) {
  const auto* found = std::ranges::find(standard_names, tool, &StandardName::name);
  return found == standard_names.end() ? nullptr : found;
}

}  // namespace

std::string_view external_name(std::string_view tool) {
  const StandardName* standard = find_standard(tool);
  return standard ? standard->external : tool;
}

std::string_view standard_spelling(std::string_view name) {
  using boost::algorithm::iequals;
  for (const StandardName& standard : standard_names) {
    if (iequals(name, standard.name) || iequals(name, standard.external)) return standard.external;
  }
  return name;
}

Effects assumed_effects(std::string_view tool, const json::object& args) {
  const StandardName* standard = find_standard(tool);
  if (!standard) return {.unknown = true};
  if (standard->access == Access::none) return {};
  if (standard->access == Access::runs)
    return {.commands = {std::string{string_in(args, "command")}}};

  const auto root = std::filesystem::current_path();
  const ResolvedPath path{root, (root / string_in(args, "path")).lexically_normal()};
  return standard->access == Access::reads ? Effects{.reads = {path}} : Effects{.writes = {path}};
}

}  // namespace tenter
