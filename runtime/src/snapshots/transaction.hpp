#pragma once

#include <set>

#include "snapshots/placement.hpp"
#include "snapshots/store_files.hpp"

// Changes the workspace so that a crash leaves all of a set or none. The old versions go into the
// store, then a plan, and only then does a file move. The plan becomes the set's record in one
// rename, and a plan that is still there is taken back. These need the workspace's lock, and block.
namespace tenter {

/// The set's `before` states must be in the store. With `stop`, a failure leaves the workspace as
/// it was. With `go_on`, the paths that failed are taken out of the set.
std::vector<PlacementFailure> apply_set(Store& store, ChangeSet& set, int number,
                                        const Drafts& drafts, OnPlacementFailure on_failure);

bool has_unfinished_set(const Store& store);
/// What someone else has changed since stays.
void take_back_unfinished_set(Store& store);

/// The change that leads from what is at the path now back to `change.before`.
FileChange reverse_of(const FileChange& change, FileState now, const struct stat& status);

/// Finds the paths that lead through something other than a folder, such as a symlink.
class FolderCheck {
 public:
  explicit FolderCheck(const Store& store) : store_{store} {}

  /// The first such thing on the way to `path`; empty if there is none.
  std::string_view obstacle_to(std::string_view path);

 private:
  const Store& store_;
  std::set<std::string, std::less<>> clear_;
};

}  // namespace tenter
