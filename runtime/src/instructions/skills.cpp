#include <algorithm>
#include <map>
#include <stdexcept>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/json/parse.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/text.hpp>

#include "core/standard_names.hpp"
#include "instructions/fair_share.hpp"
#include "instructions/skill_catalogue.hpp"
#include "instructions/skill_files.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

using Skills = std::shared_ptr<const std::vector<Skill>>;

/// Of all descriptions, which every request carries.
constexpr std::size_t max_listed_bytes = std::size_t{128} << 10U;

const Skill* find_in(std::span<const Skill> skills, std::string_view name) {
  const auto found = std::ranges::find_if(
      skills, [&](const Skill& skill) { return boost::iequals(skill.name, name); });
  return found == skills.end() ? nullptr : &*found;
}

Task<ToolResult> load(Skills skills, std::string name) {
  const Skill* skill = find_in(*skills, name);
  if (skill && !skill->user_only) co_return ToolResult::ok(quoted(*skill));
  std::vector<std::string_view> names;
  for (const Skill& known : *skills) {
    if (!known.user_only) names.emplace_back(known.name);
  }
  co_return ToolResult::error(fmt::format("There is no skill \"{}\" to load. The skills are: {}.",
                                          preview(name), fmt::join(names, ", ")));
}

Tool load_skill_tool(const Skills& skills) {
  return {std::string{skill_tool},
          "Gives the instructions of one of the skills that the system prompt lists.",
          json::parse(
              R"({"type":"object","properties":{"name":{"type":"string"}},"required":["name"]})"),
          [skills](const Invocation& call) {
            return load(skills, std::string{call.string_arg("name")});
          },
          {.read_only = true}};
}

Skills in_order_of_name(std::vector<Skill> skills) {
  std::map<std::string, Skill> by_name;
  for (Skill& skill : skills) {
    if (!is_skill_name(skill.name)) {
      throw std::invalid_argument{fmt::format(
          "cannot name a skill \"{}\"; use up to 64 characters, with no capital letter, "
          "space, quote, slash or angle bracket",
          preview(skill.name))};
    }
    if (const auto [entry, is_new] = by_name.try_emplace(skill.name); is_new)
      entry->second = std::move(skill);
  }
  skills.clear();
  for (auto& [name, skill] : by_name) skills.push_back(std::move(skill));
  return std::make_shared<const std::vector<Skill>>(std::move(skills));
}

std::shared_ptr<const detail::SkillCatalogue> catalogue_of(std::vector<Skill> skills,
                                                           std::vector<std::string> warnings) {
  detail::SkillCatalogue catalogue{in_order_of_name(std::move(skills)), std::move(warnings)};
  std::vector<std::size_t> sizes;
  for (const Skill& skill : *catalogue.skills) {
    if (!skill.user_only) sizes.push_back(skill.description.size());
  }
  const std::size_t share = fair_share(std::move(sizes), max_listed_bytes);
  if (share < max_listed_bytes) {
    catalogue.warnings.push_back(fmt::format(
        "there are so many skills that each description is cut after {} bytes; remove some",
        share));
  }
  for (const Skill& skill : *catalogue.skills) {
    if (!skill.user_only)
      catalogue.listing += fmt::format("\n- {}: {}", skill.name, head_of(skill.description, share));
  }
  if (!catalogue.listing.empty()) {
    catalogue.listing.insert(0,
                             "When a task fits one of these skills, call load_skill with its name "
                             "first, and follow it.");
    catalogue.tool = load_skill_tool(catalogue.skills);
  }
  return std::make_shared<const detail::SkillCatalogue>(std::move(catalogue));
}

}  // namespace

std::string quoted(const Skill& skill) {
  const std::string folder =
      skill.folder.empty() ? ""
                           : fmt::format(" folder=\"{}\"", printable_line(skill.folder.native()));
  return to_utf8(
      fmt::format("<skill name=\"{}\"{}>\n{}\n</skill>", skill.name, folder, skill.body));
}

SkillSet::SkillSet(std::vector<Skill> skills) : catalogue_{catalogue_of(std::move(skills), {})} {}

SkillSet::SkillSet(const Workspace& workspace, const SkillOptions& options) {
  std::vector<std::string> warnings;
  std::vector<Skill> skills = read_skills(workspace, options, warnings);
  catalogue_ = catalogue_of(std::move(skills), std::move(warnings));
}

std::span<const Skill> SkillSet::all() const {
  return *catalogue_->skills;
}

const Skill* SkillSet::find(std::string_view name) const {
  return find_in(all(), name);
}

const std::vector<std::string>& SkillSet::warnings() const {
  return catalogue_->warnings;
}

const Skill* match_skill(std::string_view prompt, const SkillSet& skills) {
  prompt = trimmed(prompt);
  if (!prompt.starts_with('/')) return nullptr;
  prompt = prompt.substr(0, prompt.find("\u3000"));  // The space of a Chinese input method.
  return skills.find(take_field(prompt, " \t\r\n").substr(1));
}

}  // namespace tenter
