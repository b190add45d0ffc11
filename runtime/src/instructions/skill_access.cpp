#include "instructions/skill_access.hpp"

#include <algorithm>
#include <map>

#include <tenter/runtime/skills.hpp>
#include <tenter/shell/paths.hpp>

#include "core/standard_names.hpp"
#include "core/tool_definition.hpp"
#include "paths/resolve.hpp"
#include "session/session.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using detail::ToolDefinition;

struct SkillFolders {
  /// A hook that was left behind may outlive the session.
  std::shared_ptr<const SessionResources> resources;
  /// Those outside the workspace, by `skill_source`.
  std::map<std::string, fs::path> folders;

  /// The history says which skills the model has, so this holds after a resume too.
  [[nodiscard]] bool hold(const fs::path& file) const {
    const Session* session = resources->session();
    if (!session) return false;
    return std::ranges::any_of(
        session->state().window.briefings(), [&](const PinnedText& briefing) {
          const auto found = folders.find(briefing.source);
          return found != folders.end() &&
                 shell::is_within(file.native(), found->second.native()) &&
                 std::ranges::count(file.lexically_relative(found->second), ".git") == 0;
        });
  }
};

Task<Effects> with_skills_opened(Task<Effects> declared,
                                 std::shared_ptr<const SkillFolders> skills) {
  Effects effects = co_await std::move(declared);
  for (ResolvedPath& path : effects.reads) {
    if (!path.inside_workspace() && !path.fenced && skills->hold(path.real)) open_to_reading(path);
  }
  co_return effects;
}

}  // namespace

ToolSet with_skill_access(ToolSet tools, const Session& session, const RunOptions& options) {
  std::map<std::string, fs::path> folders;
  const auto note = [&](const Skill& skill) {
    if (skill.folder.is_absolute() &&
        (session.workspace().empty() ||
         !shell::is_within(skill.folder.native(), session.workspace().native())))
      folders.emplace(skill_source(skill.name), skill.folder);
  };
  if (options.skill) note(*options.skill);
  if (options.skills) std::ranges::for_each(options.skills->all(), note);
  if (folders.empty()) return tools;

  const auto skills = std::make_shared<const SkillFolders>(session.resources(), std::move(folders));
  std::vector<Tool> all{tools.all().begin(), tools.all().end()};
  for (Tool& tool : all) {
    if (!shell::one_of(external_name(tool.name()), "Read|Grep|Glob")) continue;
    ToolDefinition definition = ToolDefinition::of(tool);
    if (!definition.options.effects || !definition.options.read_only) continue;
    definition.options.effects = [declare = definition.options.effects,
                                  skills](const json::object& args) {
      return with_skills_opened(declare(args), skills);
    };
    tool = ToolDefinition::tool_of(std::move(definition));
  }
  return ToolDefinition::set_of(std::move(all));
}

}  // namespace tenter
