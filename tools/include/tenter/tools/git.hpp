#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <tenter/io/task.hpp>
#include <tenter/tools/change.hpp>
#include <tenter/tools/invocation.hpp>

// For guards that need to know what git has. Nothing here runs a program that a repository names.
namespace tenter {

/// A path of the form `REPOSITORY/.git/REST`, or the same for a submodule's folder in there.
struct GitPath {
  /// Up to `REST`, without the slash.
  std::string_view folder;
  /// Such as `HEAD` or `refs/heads/main`.
  std::string_view rest;
};
std::optional<GitPath> split_git_path(std::string_view path);

/// The nearest folder at or above `path` that has a `.git`; empty if there is none. Blocks.
std::filesystem::path working_tree_of(const std::filesystem::path& path);
/// The folder with that working tree's `HEAD` and index. Blocks.
std::filesystem::path git_folder_of(const std::filesystem::path& working_tree);

/// As `git hash-object --no-filters` gives it: with 40 digits, or 64 for SHA-256.
std::string blob_id(std::string_view bytes, std::size_t digits = 40);

/// The lines that git prints in `working_tree`, or its fields if `-z` is among the arguments.
/// Nothing if it fails. `more_objects` is a further folder of objects. Use only commands that apply
/// no filters, such as `cat-file`, `rev-list` and `ls-files`.
Task<std::optional<std::vector<std::string>>> ask_git(std::filesystem::path working_tree,
                                                      std::vector<std::string> arguments,
                                                      std::string input = {},
                                                      std::filesystem::path more_objects = {});

/// One line of a reflog.
struct ReflogEntry {
  std::string from;
  std::string to;
  /// Such as `commit: Fix it` or `reset: moving to HEAD~1`.
  std::string reason;
};
std::vector<ReflogEntry> reflog_entries(std::string_view text);
/// Those that a call added to this reflog, which may be null. Blocks.
std::vector<ReflogEntry> added_reflog_entries(const Change* log);

/// The files that git tracks, from an index of version 2, 3 or 4.
class GitIndex {
 public:
  struct Entry {
    std::string path;
    /// In hexadecimal digits.
    std::string blob;
    std::uint32_t mode = 0;
    /// Its stage, and marks such as `skip-worktree`.
    std::uint32_t flags = 0;
    /// As git last saw the file: the low bits of its size, and its time in nanoseconds.
    std::uint32_t size = 0;
    std::int64_t modified = 0;
    /// Where the entry starts in the index.
    std::size_t offset = 0;

    [[nodiscard]] bool has_size(std::int64_t bytes) const {
      const auto low_bits = static_cast<std::uint32_t>(bytes);
      return low_bits == size;
    }
  };

  /// Bytes that are no index give one without entries.
  explicit GitIndex(std::string_view bytes = {});
  /// These two block.
  static GitIndex of(const std::filesystem::path& working_tree);
  static GitIndex in(const Change::Version& index);

  /// Sorted by path.
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  /// Null if git does not track the file.
  [[nodiscard]] const Entry* find(std::string_view path) const;
  /// Whether it tracks anything in the folder.
  [[nodiscard]] bool tracks_in(std::string_view folder) const;

 private:
  std::vector<Entry> entries_;
};

/// The ids under which git may have a file or symlink, whose `entry` may be null. Git may have
/// converted line ends. Its filters are not asked, as they can be any program. Blocks.
std::set<std::string> blobs_of(const Change::Version& version, const GitIndex::Entry* entry);

/// The guarded files of which a call has staged, committed or stashed a version that the working
/// tree neither had nor has, so that a later checkout could bring it in. Only their paths are set.
/// `is_guarded` is called off the loop.
Task<std::vector<Change>> stored_in_git(Invocation call, std::span<const Change> all,
                                        std::function<bool(const Change&)> is_guarded);

/// The paths among `suspects` that git changed by checking out what the repository had already, as
/// `switch`, `pull` and `stash pop` do. `all` are the call's changes, and it started at `started`,
/// on the clock of `file_clock_now`.
Task<std::vector<std::string>> checked_out(Invocation call, std::span<const Change> all,
                                           std::vector<const Change*> suspects,
                                           std::int64_t started);

}  // namespace tenter
