#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tenter/runtime/skills.hpp>
#include <tenter/tools/tool.hpp>

namespace tenter {

/// As the model gets it.
std::string quoted(const Skill& skill);

struct detail::SkillCatalogue {
  std::shared_ptr<const std::vector<Skill>> skills;
  std::vector<std::string> warnings;
  /// For the system prompt, and `load_skill`; neither, if the model may load none.
  std::string listing;
  std::optional<Tool> tool;

  static const SkillCatalogue& of(const SkillSet& set) { return *set.catalogue_; }
};

}  // namespace tenter
