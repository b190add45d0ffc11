#pragma once

#include <tenter/io/task.hpp>

#include "fork/versions.hpp"

namespace tenter {

/// Paths whose content at the point is not known for sure.
struct LaterEdits {
  /// They have the last version that is known from before it.
  std::set<std::string> restored;
  /// They seem to have been created since.
  std::set<std::string> removed;
  /// They are as they are now. A dependency or build folder stands for all in it.
  std::set<std::string> kept;
};

/// Takes back what people and other programs have done since the point. No snapshot has that, so it
/// goes by the files' times, and finds earlier versions in the snapshots and in git. It follows
/// `reverse_changes`, works in the folder `scratch`, and must be awaited shielded.
Task<LaterEdits> reverse_later_edits(TreeCopy& tree, Store& store, const RecordedChanges& changes,
                                     const ForkPoint& point, std::filesystem::path scratch);

}  // namespace tenter
