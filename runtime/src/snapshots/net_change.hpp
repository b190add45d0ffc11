#pragma once

#include <span>
#include <vector>

#include <tenter/tools/change.hpp>

#include "records/record.hpp"
#include "snapshots/store.hpp"
#include "snapshots/store_files.hpp"

namespace tenter {

/// From a path's state before its first change to that after its last.
struct NetChange : FileChange {
  /// Somebody else changed it in between.
  bool interleaved = false;
};

/// Sorted by path, and without the paths that ended as they began.
std::vector<NetChange> net_changes(std::span<const ChangeSet> sets);

/// What the user had at a path, and what the session last left there.
struct PathHistory {
  Original original;
  FileState latest;
};
using Originals = std::map<std::string, PathHistory>;

Originals originals_in(const Store& store, std::span<const ChangeSet> sets);
/// Its file may no longer be in the store.
Original original_of(const Store& store, const FileState& state);

/// What a session's records say of its snapshots.
struct WritingHistory {
  explicit WritingHistory(std::span<const Record> records);

  /// The steps from `first` to `last` with a call whose changes are not known.
  [[nodiscard]] std::vector<int> uncovered_steps(std::span<const ChangeSet> sets, int first,
                                                 int last) const;

  /// Throws `std::invalid_argument` unless the session has this step.
  void require_step(int step) const;

  std::filesystem::path workspace;
  int steps = 0;
  bool has_written = false;
  /// Those that may have changed files even if they have no change set, as step and place in it.
  std::vector<std::pair<int, int>> doubtful_calls;
};

}  // namespace tenter
