#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <tenter/io/files.hpp>

namespace tenter::app {

struct FileEntry {
  /// From the workspace.
  std::string path;
  /// As `lstat` has it.
  struct stat status{};
  /// A symlink's.
  std::string target;
  /// The operator's rules keep it from being downloaded.
  bool is_denied = false;
};

/// Goes through what a folder of a workspace holds, by name, with each folder before its contents.
/// It follows no symlink, and keeps only some of a large folder's names at a time. It blocks.
class TreeWalk {
 public:
  /// Starts after the path `after`, unless that is empty. Throws 404 if there is no such `folder`.
  TreeWalk(std::filesystem::path workspace, const std::string& folder, std::string_view after = {},
           std::size_t max_depth = SIZE_MAX);

  std::optional<FileEntry> next();
  /// The entry that `next` has just given. No descriptor if it is no longer a regular file.
  [[nodiscard]] Descriptor open_file() const;

 private:
  struct Level {
    /// Empty, or with a slash at its end.
    std::string prefix;
    /// The name that was given last.
    std::string last;
    std::set<std::string> ahead;
    bool has_all = false;
  };

  void enter_level();
  void read_names();

  std::filesystem::path workspace_;
  std::size_t max_depth_;
  std::vector<Level> levels_;
  /// Of the last level. No descriptor if that folder has gone.
  Descriptor folder_;
};

}  // namespace tenter::app
