#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <tenter/tools/workspace.hpp>

namespace tenter {

class PermissionGuard;

struct ProjectRuleOptions {
  /// The user's own rules: the first of these that exists. They come before the project's.
  std::vector<std::filesystem::path> user_files;
  /// Read nothing above the workspace, even if it lies inside a repository.
  bool workspace_only = false;
  /// For the files that are read at the start, and again for all that come later.
  std::size_t max_bytes = std::size_t{64} << 10U;
  /// Folders with more of the user's own rules, such as `~/.claude/rules`.
  std::vector<std::filesystem::path> user_folders;
  /// No import or symlink brings in a file that this guard's rules keep from being read. It is
  /// copied.
  const PermissionGuard* guard = nullptr;
};

class RuleReader;

/// Standing instructions: each folder's `AGENTS.override.md`, else `AGENTS.md`, else `CLAUDE.md`,
/// with Claude Code's other rule files and all that they import, from the repository's root down
/// to the workspace. A run adds them to its system prompt. It gives the model a subfolder's rules,
/// and those for certain `paths`, once a call has worked there. They are text, and grant nothing.
class ProjectRules {
 public:
  /// Blocks to read the files. It passes over one that cannot be used, with a warning.
  explicit ProjectRules(const Workspace& workspace, const ProjectRuleOptions& options = {});

  /// As the model gets them; empty if there are none.
  [[nodiscard]] const std::string& text() const { return text_; }
  /// What was cut or passed over, for the caller to show.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  friend class FolderRules;

  std::filesystem::path workspace_;
  std::size_t max_bytes_;
  /// Each run reads on with a copy of it.
  std::shared_ptr<const RuleReader> reader_;
  std::string text_;
  std::vector<std::string> warnings_;
};

}  // namespace tenter
