#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/tools/workspace.hpp>

namespace tenter {

/// Instructions for one kind of task, which the model reads only when it needs them. They are
/// text, and grant nothing.
struct Skill {
  /// Up to 64 characters, with no capital letter, space, quote, slash or angle bracket.
  std::string name;
  std::string description;
  std::string body;
  /// Where the files that `body` names are, with symlinks resolved; may be empty. Once the model
  /// has the skill, `read_file`, `list_files` and `search` reach them even outside the workspace.
  std::filesystem::path folder;
  /// The model is not told of it, so only a person can select it.
  bool user_only = false;
};

struct SkillOptions {
  /// Folders of the user's own skills, such as `~/.agents/skills`. The project's come first.
  std::vector<std::filesystem::path> user_folders;
  /// Read nothing above the workspace, even if it lies inside a repository.
  bool workspace_only = false;
};

namespace detail {
struct SkillCatalogue;
}  // namespace detail

/// The skills that a run offers: their names and descriptions in the system prompt, and their
/// bodies through the `load_skill` tool. Copies are cheap, and one serves many sessions.
class SkillSet {
 public:
  /// Of two with one name, the first counts. Throws `std::invalid_argument` for a bad name.
  explicit SkillSet(std::vector<Skill> skills = {});

  /// Reads each `NAME/SKILL.md` under `.agents/skills` and `.claude/skills`, also in group folders,
  /// from the workspace up to its repository's root, and then the user's. Blocks. A broken one gets
  /// a warning.
  explicit SkillSet(const Workspace& workspace, const SkillOptions& options = {});

  /// In order of name.
  [[nodiscard]] std::span<const Skill> all() const;
  /// In any letter case; null if there is none.
  [[nodiscard]] const Skill* find(std::string_view name) const;
  /// What was cut or passed over, for the caller to show.
  [[nodiscard]] const std::vector<std::string>& warnings() const;

 private:
  friend struct detail::SkillCatalogue;

  std::shared_ptr<const detail::SkillCatalogue> catalogue_;
};

/// The skill that `prompt` selects by starting with the word `/NAME`, or null. A run does this with
/// each new prompt.
const Skill* match_skill(std::string_view prompt, const SkillSet& skills);

}  // namespace tenter
