#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "snapshots/file_state.hpp"

// What a store holds beside the versions of files. All of this blocks.
namespace tenter {

/// Whose doing a change is.
struct Author {
  std::string session;
  int step = 0;
  /// The call's place in its step, or one of those below.
  int call = 0;

  static constexpr int background = 1'000'000;
  /// The calls of the step's child sessions count on from this.
  static constexpr int subagents = 2'000'000;
  static constexpr int undo = -1;
  static constexpr int redo = -2;
};

/// What one call, or one undo, changed.
struct ChangeSet {
  Author author;
  FileChanges changes;
};

/// The workspace as it was last scanned.
struct Manifest {
  struct Entry {
    std::string path;
    FileState state;
    std::uint64_t inode = 0;
    /// The file is read again unless its ctime is still this. 0 if it was too fresh to rely on.
    std::int64_t changed = 0;
    bool ignored = false;
  };
  /// A first scan that still lacks its second.
  struct Open {
    Author author;
    /// The change set's number within its session.
    int number = 0;
    /// On the clock that stamps files, in nanoseconds.
    std::int64_t since = 0;
    std::vector<std::string> excluded;
    /// The folders that were scanned, from the workspace.
    std::vector<std::string> roots;
  };

  /// Sorted by path, so a folder precedes what it holds.
  std::vector<Entry> entries;
  std::optional<Open> open;
  /// Format 1 lists nothing that git ignores, and nothing of git's own.
  bool is_complete = true;
};

/// A missing or unreadable manifest gives an empty one: the next scan then reads everything.
Manifest load_manifest(const std::filesystem::path& store);
/// Reads only its start.
bool is_manifest_open(const std::filesystem::path& store);
void save_manifest(const std::filesystem::path& store, const Manifest& manifest);
void discard_manifest(const std::filesystem::path& store);

ChangeSet load_change_set(const std::filesystem::path& file);
/// The file is on disk when this returns, though its name may not be.
void save_change_set(const std::filesystem::path& file, const ChangeSet& set);

/// Holds the change sets that are real and on record, and that no run has judged yet.
inline std::filesystem::path unjudged_folder(const std::filesystem::path& store) {
  return store / "unjudged";
}

/// A session's own folder under `kind`, such as `changes`.
std::filesystem::path session_folder(const std::filesystem::path& store, const char* kind,
                                     const std::string& session);
/// Where a call's changes wait for an approval. Those of several children can wait at once.
std::filesystem::path held_folder(const std::filesystem::path& store, const Author& author);
/// Where a version of `path` is kept that had to make way. With no path, the folder of them all.
std::filesystem::path rolled_back_file(const std::filesystem::path& store, const Author& author,
                                       const std::string& path = {});
/// By their numbers.
std::map<int, std::filesystem::path> change_set_files(const std::filesystem::path& store,
                                                      const std::string& session);
/// Oldest first.
std::vector<ChangeSet> load_change_sets(const std::filesystem::path& store,
                                        const std::string& session);
/// If `last` is still the latest, that saves listing them all.
int next_change_set_number(const std::filesystem::path& store, const std::string& session,
                           int last = 0);
/// Creates its folder.
std::filesystem::path change_set_file(const std::filesystem::path& store,
                                      const std::string& session, int number);

}  // namespace tenter
