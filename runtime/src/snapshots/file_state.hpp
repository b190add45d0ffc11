#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>

namespace tenter {

/// What is at one path.
struct FileState {
  /// As `st_mode`; 0 if nothing is there.
  std::uint32_t mode = 0;
  /// A file's object id, or a symlink's target. For a file that was not saved, `?` and a stamp.
  std::string content;
  std::uint64_t size = 0;

  static FileState not_saved(std::uint32_t mode, const std::string& stamp) {
    return {mode, '?' + stamp};
  }

  /// It was ignored, or elsewhere.
  static FileState uncovered() { return not_saved(S_IFREG, "uncovered"); }

  [[nodiscard]] bool exists() const { return mode != 0; }
  [[nodiscard]] bool is_folder() const { return S_ISDIR(mode); }
  [[nodiscard]] bool is_symlink() const { return S_ISLNK(mode); }
  [[nodiscard]] bool is_saved() const { return is_symlink() || !content.starts_with('?'); }
  [[nodiscard]] bool has_object() const { return S_ISREG(mode) && is_saved(); }

  friend bool operator==(const FileState& left, const FileState& right) {
    return left.mode == right.mode && left.content == right.content;
  }
};

struct FileChange {
  /// Relative to the workspace.
  std::string path;
  FileState before;
  FileState after;
  /// It was written after the call's process had died, so probably by someone else.
  bool late = false;
};

inline bool is_only_folder(const FileChange& change) {
  return (change.before.is_folder() || !change.before.exists()) &&
         (change.after.is_folder() || !change.after.exists());
}

}  // namespace tenter
