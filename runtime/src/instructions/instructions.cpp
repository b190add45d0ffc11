#include "instructions/instructions.hpp"

#include <utility>

#include <tenter/runtime/permission_guard.hpp>
#include <tenter/runtime/project_rules.hpp>

#include "core/standard_names.hpp"
#include "instructions/skill_catalogue.hpp"
#include "session/session.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

std::string as_chosen(const Skill& skill) {
  return "The user chose this skill for the task. Follow it.\n" + quoted(skill);
}

}  // namespace

ToolSet with_skill_tool(ToolSet tools, const RunOptions& options) {
  if (!options.skills || tools.find(skill_tool)) return tools;
  if (const auto& tool = detail::SkillCatalogue::of(*options.skills).tool) tools.add(*tool);
  return tools;
}

std::string take_system_prompt(RunOptions& options, const PermissionGuard& guard) {
  std::string prompt = std::exchange(options.system_prompt, {});
  if (options.project_rules) append_paragraph(prompt, options.project_rules->text());
  if (options.skills && !guard.hides(skill_tool))
    append_paragraph(prompt, detail::SkillCatalogue::of(*options.skills).listing);
  return prompt;
}

void brief_on_skills(Session& session, const RunOptions& options) {
  if (const Skill* skill = options.skill) {
    if (!session.was_briefed(skill_source(skill->name), as_chosen(*skill)))
      session.brief(skill_source(skill->name), as_chosen(*skill));
  }
  if (!options.skills || !session.queued_prompt()) return;
  if (const Skill* skill = match_skill(*session.queued_prompt(), *options.skills))
    session.brief(skill_source(skill->name), as_chosen(*skill));
}

}  // namespace tenter
