#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include <tenter/tools/workspace.hpp>

namespace tenter {

struct ProjectRuleOptions {
  /// The user's own rules: the first of these that exists. They come before the project's.
  std::vector<std::filesystem::path> user_files;
  /// Read nothing above the workspace, even if it lies inside a repository.
  bool workspace_only = false;
  /// For the files that are read at the start, and again for those of all subfolders.
  std::size_t max_bytes = std::size_t{64} << 10U;
};

/// Standing instructions: each folder's `AGENTS.override.md`, else `AGENTS.md`, else `CLAUDE.md`,
/// from the repository's root down to the workspace. A run adds them to its system prompt, and
/// gives the model a subfolder's file once a call has worked there. They are text, and grant
/// nothing.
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
  std::filesystem::path project_;
  std::size_t max_bytes_;
  std::string text_;
  std::vector<std::string> warnings_;
};

}  // namespace tenter
