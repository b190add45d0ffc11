#pragma once

#include <span>
#include <vector>

#include "records/record.hpp"
#include "snapshots/store_files.hpp"

namespace tenter {

/// From a path's state before its first change to that after its last.
struct NetChange : FileChange {
  /// Somebody else changed it in between.
  bool interleaved = false;
};

/// Sorted by path, and without the paths that ended as they began.
std::vector<NetChange> net_changes(std::span<const ChangeSet> sets);

/// What a session's records say of its snapshots.
struct WritingHistory {
  explicit WritingHistory(std::span<const Record> records);

  /// The steps from `first` to `last` with a call that may have written and has no change set.
  [[nodiscard]] std::vector<int> uncovered_steps(std::span<const ChangeSet> sets, int first,
                                                 int last) const;

  /// Throws `std::invalid_argument` unless the session has this step.
  void require_step(int step) const;

  std::filesystem::path workspace;
  int steps = 0;
  /// As step and place in it.
  std::vector<std::pair<int, int>> writing_calls;
};

}  // namespace tenter
