#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <vector>

#include <tenter/io/files.hpp>
#include <tenter/tools/change.hpp>

namespace tenter {

/// What is at one path.
struct FileState {
  /// As `st_mode`; 0 if nothing is there.
  std::uint32_t mode = 0;
  /// A symlink's target, or the name of a file's bytes in the store: see `Naming`. It starts with
  /// `?` for what could not be read.
  std::string content;
  std::uint64_t size = 0;

  static FileState not_saved(std::uint32_t mode, const std::string& stamp) {
    return {mode, '?' + stamp};
  }

  [[nodiscard]] bool exists() const { return mode != 0; }
  [[nodiscard]] bool is_file() const { return S_ISREG(mode); }
  [[nodiscard]] bool is_folder() const { return S_ISDIR(mode); }
  [[nodiscard]] bool is_symlink() const { return S_ISLNK(mode); }
  [[nodiscard]] bool is_saved() const { return is_symlink() || !content.starts_with('?'); }
  [[nodiscard]] bool has_object() const { return is_file() && is_saved(); }
  [[nodiscard]] bool is_stamped() const { return is_file() && content.starts_with('@'); }
  [[nodiscard]] bool is_blob() const {
    return has_object() && content.size() == 40 && !is_stamped();
  }

  /// A stamped name ends in a random part, which says nothing of the file.
  [[nodiscard]] std::string_view identity() const {
    return std::string_view{content}.substr(0, is_stamped() ? content.rfind('-') : content.size());
  }
  friend bool operator==(const FileState& left, const FileState& right) {
    return left.mode == right.mode && left.identity() == right.identity();
  }
};

/// Tells whether a file is still the one that was looked at.
struct Stamp {
  std::uint32_t mode = 0;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::int64_t modified = 0;

  static Stamp of(const struct stat& status) {
    if (S_ISDIR(status.st_mode)) return {S_IFDIR};
    return {status.st_mode, status.st_ino, static_cast<std::uint64_t>(status.st_size),
            nanoseconds_of(status.st_mtim)};
  }
  friend bool operator==(const Stamp&, const Stamp&) = default;
};

/// As `lstat` has it; all zeros if nothing is there. Blocks.
inline struct stat lstat_of(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? status : decltype(status){};
}

struct FileChange {
  /// Relative to the workspace.
  std::string path;
  FileState before;
  FileState after;
  /// It was written after the call's process had died, so probably by someone else.
  bool late = false;
  bool ignored = false;
  /// The length of the dependency or build folder that it lies in, or is; 0 if there is none.
  std::size_t generated = 0;

  // For applying it.
  /// Of the real file, when `before` was read.
  Stamp seen;
  /// The time that the new file gets; 0 for the present.
  std::int64_t modified = 0;
  /// A process has the file open, so its bytes are overwritten and it is not replaced.
  bool in_place = false;
  /// It is a hard link to this path, which is in place before it.
  std::string link_to;

  [[nodiscard]] std::string_view generated_folder() const {
    return std::string_view{path}.substr(0, generated);
  }
  /// A build or an install would make it again, so it is kept only with its whole folder.
  [[nodiscard]] bool is_replaceable() const {
    return generated > 0 && !is_precious(path, generated_folder());
  }
  [[nodiscard]] bool is_only_folder() const {
    return (before.is_folder() || !before.exists()) && (after.is_folder() || !after.exists());
  }
};

/// Sorted by path, so a folder precedes what it holds.
using FileChanges = std::vector<FileChange>;

inline std::string_view parent_of(std::string_view path) {
  const auto slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

/// Whether a path from the workspace names a folder that holds the workspace.
inline bool is_above_workspace(std::string_view path) {
  return path == ".." || path.ends_with("/..");
}

}  // namespace tenter
