#include "instructions/skill_files.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <set>
#include <stdexcept>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/classification.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "instructions/front_matter.hpp"
#include "instructions/prose_file.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_skills = 2'000;
constexpr std::size_t max_total_bytes = std::size_t{64} << 20U;
constexpr std::size_t max_file_bytes = std::size_t{128} << 10U;
constexpr std::size_t max_name_length = 64;
constexpr std::size_t max_description_characters = 1024;
/// Of the entries in one folder of skills, with those of its group folders.
constexpr std::size_t max_entries = 10'000;
constexpr std::string_view not_in_names = " \"<>/";

/// The `name` in the front matter is often a title, so the folder's counts.
std::string name_of(const fs::path& folder) {
  std::string name = boost::to_lower_copy(printable_line(to_utf8(folder.filename())));
  std::ranges::replace_if(name, boost::is_any_of(not_in_names), '-');
  return name;
}

Skill parse_skill(const std::string& name, const fs::path& folder, std::string_view document) {
  const FrontMatter front{document};
  if (!is_skill_name(name))
    throw std::runtime_error{"its folder's name is longer than 64 characters; shorten it"};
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

  /// A folder with no `SKILL.md` is a group. The skills nearer the top come first.
  void read_all_in(const fs::path& top, const fs::path& project) {
    static constexpr std::array<std::string_view, 1> file_name{"SKILL.md"};
    const std::size_t first = skills.size();
    std::size_t budget = max_entries;
    std::set<fs::path> visited;
    for (std::deque ahead{top}; !ahead.empty() && !is_full_; ahead.pop_front()) {
      const fs::path& folder = ahead.front();
      std::error_code missing;
      const fs::path real = fs::canonical(folder, missing);
      if (!is_directory(real, missing) || folder.filename() == "node_modules") continue;
      const auto files = folder == top ? std::vector<fs::path>{} : files_named(folder, file_name);
      if (!project.empty() && !ResolvedPath{project, real}.inside_workspace()) {
        warn(folder, "it is a link out of the project; put a copy there");
      } else if (!files.empty()) {
        read(name_for(folder, std::span{skills}.subspan(first)), files.front(), real, project);
      } else if (visited.insert(real).second) {
        std::ranges::move(entries_of(folder, budget), std::back_inserter(ahead));
      }
    }
    if (budget == 0) warn(top / "…", "the folder has over 10,000 entries; remove some");
  }

  std::vector<Skill> skills;

 private:
  /// Two groups may each have a skill of one name, and the second is then `GROUP:NAME`.
  static std::string name_for(const fs::path& folder, std::span<const Skill> neighbours) {
    std::string name = name_of(folder);
    if (std::ranges::count(neighbours, name, &Skill::name) == 0) return name;
    return name_of(folder.parent_path()) + ':' + name;
  }

  void warn(const fs::path& skill, std::string_view reason) {
    warnings_.push_back(fmt::format("the skill {} is left out: {}", skill.native(), reason));
  }

  void read(const std::string& name, const fs::path& file, const fs::path& folder,
            const fs::path& project) {
    if (std::ranges::count(skills, name, &Skill::name) > 0) return;
    try {
      is_full_ = ++tried_ > max_skills || bytes_ > max_total_bytes;
      if (is_full_)
        throw std::runtime_error{
            "it and the rest are past the limit of 2,000 skills or 64 MiB; remove some"};
      const Prose prose = read_prose(file, project, max_file_bytes);
      bytes_ += prose.text.size();
      if (prose.is_cut)
        throw std::runtime_error{"it is over 128 KiB; move parts into files beside it"};
      Skill& skill = skills.emplace_back(parse_skill(name, folder, prose.text));
      std::string start = preview(skill.description, max_description_characters);
      if (start.size() == skill.description.size()) return;
      skill.description = std::move(start);
      warnings_.push_back(
          fmt::format("the description in {} is cut after {} characters; shorten it", file.native(),
                      max_description_characters));
    } catch (const std::exception& error) {
      warn(file, error.what());
    }
  }

  std::vector<std::string>& warnings_;
  std::size_t tried_ = 0;
  std::size_t bytes_ = 0;
  bool is_full_ = false;
};

}  // namespace

bool is_skill_name(std::string_view name) {
  const auto is_unfit = [](unsigned char byte) {
    return byte < ' ' || (byte >= 'A' && byte <= 'Z') ||
           not_in_names.find(static_cast<char>(byte)) != std::string_view::npos;
  };
  return !name.empty() && preview(name, max_name_length) == name &&
         std::ranges::none_of(name, is_unfit);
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
