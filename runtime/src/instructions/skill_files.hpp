#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <tenter/runtime/skills.hpp>

namespace tenter {

bool is_skill_name(std::string_view name);

/// In order of precedence, one for each name. Blocks.
std::vector<Skill> read_skills(const Workspace& workspace, const SkillOptions& options,
                               std::vector<std::string>& warnings);

}  // namespace tenter
