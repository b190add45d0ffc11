#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tenter {

/// What a fork may copy.
enum class Reach {
  /// For a tenant, whose files could name anybody's repository.
  workspace,
  /// Also the git folder of a linked worktree or a submodule, which lies outside it.
  repository,
};

/// Where the original's files go in a fork. A path "in the fork" is relative, and empty for the
/// workspace itself; all others are absolute.
class PathMap {
 public:
  /// A file or folder of the original, and its path in the fork.
  struct Root {
    std::string real;
    std::string path;
  };

  /// Blocks.
  PathMap(std::filesystem::path source, std::filesystem::path destination,
          std::vector<std::string> excluded, Reach reach);

  [[nodiscard]] const std::filesystem::path& source() const { return source_; }
  [[nodiscard]] const std::filesystem::path& destination() const { return destination_; }
  [[nodiscard]] Reach reach() const { return reach_; }
  /// Each comes after those that hold its place in the fork.
  [[nodiscard]] const std::vector<Root>& roots() const { return roots_; }
  /// Whether the fork's `.git` is made of folders outside the workspace.
  [[nodiscard]] bool has_outer_repository() const { return roots_.size() > 1; }

  /// Nothing for what is not copied.
  [[nodiscard]] std::optional<std::string> in_fork(std::string_view real) const;
  /// The reverse.
  [[nodiscard]] std::filesystem::path origin_of(std::string_view path) const;
  /// The absolute path of its copy; or `real` itself, if it has none.
  [[nodiscard]] std::string relocated(std::string_view real) const;

 private:
  void add_repository(const std::filesystem::path& git_folder);

  std::filesystem::path source_;
  std::filesystem::path destination_;
  std::vector<std::string> excluded_;
  Reach reach_;
  std::vector<Root> roots_;
};

/// Either may be empty.
std::string joined(std::string_view folder, std::string_view name);

}  // namespace tenter
