#pragma once

#include <map>
#include <set>

#include "fork/fork_point.hpp"
#include "fork/tree_copy.hpp"
#include "snapshots/store.hpp"
#include "snapshots/store_files.hpp"

namespace tenter {

/// What the snapshots of all sessions in a workspace know of one path around a fork's point.
struct Versions {
  struct Version {
    FileState state;
    /// When the change was recorded.
    std::int64_t recorded = 0;
    /// When the file got this content; or a time before the point, if that is not known.
    std::int64_t modified = 0;
    /// The step of the forked session that made the change; 0 for another session's.
    int step = 0;
    /// It counts as the version at the point, whatever its time.
    bool is_exact = false;
  };

  /// What the latest change before the point left, and what the first one after it found.
  std::optional<Version> left;
  std::optional<Version> found;
  /// The dependency or build folder that it lies in, or is.
  std::string generated;
};

struct RecordedChanges {
  /// By their paths in the fork.
  std::map<std::string, Versions, std::less<>> versions;
  /// The forked session's: those before the point, and who made those after it, without paths.
  std::vector<ChangeSet> earlier;
  std::vector<ChangeSet> later;
  /// When any session's changes were being put in place.
  Spans writes;
};

/// Also takes in a call that is changing files just now, or was when it crashed. `ended` are the
/// sessions that have not run since the point. It needs no lock. Blocks.
RecordedChanges read_changes(const Store& store, const TreeCopy& tree, const ForkPoint& point,
                             const std::set<std::string>& ended);

/// Gives the session `id` these sets of `source`, with the versions that they name, so that it can
/// diff and undo them whatever becomes of the original. Blocks.
void inherit_changes(Store& store, const std::string& id, std::vector<ChangeSet> sets,
                     const Store& source, const PathMap& paths);

}  // namespace tenter
