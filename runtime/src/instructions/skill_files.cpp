#include "instructions/skill_files.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "instructions/front_matter.hpp"
#include "instructions/prose_file.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_skills = 500;
constexpr std::size_t max_file_bytes = std::size_t{128} << 10U;
constexpr std::size_t max_name_length = 64;
constexpr std::size_t max_description_characters = 1024;

Skill parse_skill(const fs::path& folder, std::string_view document) {
  const FrontMatter front{document};
  const std::string name = boost::to_lower_copy(folder.filename().string());
  if (const std::string stated = front.text("name");
      !stated.empty() && !boost::iequals(stated, name))
    throw std::runtime_error{
        fmt::format("its name, \"{}\", is not its folder's; make them the same", preview(stated))};
  if (!is_skill_name(name))
    throw std::runtime_error{
        "its name is not 1 to 64 letters and digits, with single hyphens between them; rename it"};
  std::string description = front.sentence("description");
  if (description.empty())
    throw std::runtime_error{"it has no description; add one that says when to use it"};
  const std::string manual = boost::to_lower_copy(front.text("disable-model-invocation"));
  return {name, to_utf8(std::move(description)), std::string{trimmed(front.body())}, folder,
          manual == "true" || manual == "yes"};
}

class SkillReader {
 public:
  explicit SkillReader(std::vector<std::string>& warnings) : warnings_{warnings} {}

  void read_all_in(const fs::path& parent, const fs::path& project) {
    std::vector<fs::path> folders;
    std::error_code error;
    for (fs::directory_iterator entry{parent, error}; entry != fs::directory_iterator{};
         entry.increment(error))
      folders.push_back(entry->path());
    std::ranges::sort(folders);

    static constexpr std::array<std::string_view, 1> file_name{"SKILL.md"};
    for (const fs::path& folder : folders) {
      if (tried_ > max_skills) return;
      for (const fs::path& file : files_named(folder, file_name)) read(file, project);
    }
  }

  std::vector<Skill> skills;

 private:
  void read(const fs::path& file, const fs::path& project) {
    const std::string name = boost::to_lower_copy(file.parent_path().filename().string());
    if (std::ranges::count(skills, name, &Skill::name) > 0) return;
    try {
      if (++tried_ > max_skills)
        throw std::runtime_error{fmt::format(
            "it and the rest are past the limit of {} skills; remove some", max_skills)};
      const Prose prose = read_prose(file, project, max_file_bytes);
      if (prose.is_cut)
        throw std::runtime_error{"it is over 128 KiB; move parts into files beside it"};
      Skill& skill = skills.emplace_back(parse_skill(file.parent_path(), prose.text));
      std::string start = preview(skill.description, max_description_characters);
      if (start.size() == skill.description.size()) return;
      skill.description = std::move(start);
      warnings_.push_back(
          fmt::format("the description in {} is cut after {} characters; shorten it", file.native(),
                      max_description_characters));
    } catch (const std::exception& error) {
      warnings_.push_back(fmt::format("the skill {} is left out: {}", file.native(), error.what()));
    }
  }

  std::vector<std::string>& warnings_;
  std::size_t tried_ = 0;
};

}  // namespace

bool is_skill_name(std::string_view name) {
  return !name.empty() && name.size() <= max_name_length &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") ==
             std::string_view::npos &&
         !name.starts_with('-') && !name.ends_with('-') &&
         name.find("--") == std::string_view::npos;
}

std::vector<Skill> read_skills(const Workspace& workspace, const SkillOptions& options,
                               std::vector<std::string>& warnings) {
  SkillReader reader{warnings};
  const auto folders = project_folders(workspace.root(), options.workspace_only);
  for (auto folder = folders.rbegin(); folder != folders.rend(); ++folder) {
    for (const char* place : {".agents/skills", ".claude/skills"}) {
      // In the home folder, these are the user's own.
      if (std::ranges::count(options.user_folders, *folder / place) == 0)
        reader.read_all_in(*folder / place, folders.front());
    }
  }
  for (const fs::path& folder : options.user_folders) reader.read_all_in(folder, {});
  return std::move(reader.skills);
}

}  // namespace tenter
