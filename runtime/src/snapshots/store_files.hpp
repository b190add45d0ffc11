#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "snapshots/file_state.hpp"

// What a store holds beside its objects. git's own trees and index would not do: they keep one bit
// of a mode, and no folders. All of this blocks.

namespace tenter {

/// Whose doing a change is.
struct Author {
  std::string session;
  int step = 0;
  /// The call's place in its step, or `undo`.
  int call = 0;

  static constexpr int undo = -1;
};

/// What one call, or one undo, changed.
struct ChangeSet {
  Author author;
  std::vector<FileChange> changes;
};

/// The workspace as it was last scanned.
struct Manifest {
  struct Entry {
    std::string path;
    FileState state;
    std::uint64_t inode = 0;
    /// The file is read again unless its ctime is still this. 0 if it was too fresh to rely on.
    std::int64_t changed = 0;
    /// A file tool wrote it, so it is covered even if ignored.
    bool pinned = false;
  };

  /// A first snapshot that still lacks its second.
  struct Open {
    Author author;
    /// The change set's number within its session.
    int number = 0;
    /// On the clock that stamps files, in nanoseconds.
    std::int64_t since = 0;
    std::vector<std::string> excluded;
  };

  /// Sorted by path, so a folder precedes what it holds.
  std::vector<Entry> entries;
  std::optional<Open> open;
};

/// A missing or unreadable manifest gives an empty one: the next scan then reads everything.
Manifest load_manifest(const std::filesystem::path& store);
void save_manifest(const std::filesystem::path& store, const Manifest& manifest);
void discard_manifest(const std::filesystem::path& store);

/// Oldest first.
std::vector<ChangeSet> load_change_sets(const std::filesystem::path& store,
                                        const std::string& session);
/// If `last` is still the latest, that saves listing them all.
int next_change_set_number(const std::filesystem::path& store, const std::string& session,
                           int last = 0);
void save_change_set(const std::filesystem::path& store, int number, const ChangeSet& set);

/// Deletes the sessions' change sets and every object that is then unused.
void drop_sessions(const std::filesystem::path& store, const std::vector<std::string>& sessions);

}  // namespace tenter
