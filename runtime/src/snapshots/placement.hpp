#pragma once

#include <span>

#include "snapshots/store.hpp"

namespace tenter {

/// New files that wait outside the store.
struct Drafts {
  /// `folder` has the layout of the real folder `base`. Both are empty if there are no drafts.
  std::string folder;
  std::string base;
  bool may_move = false;
  /// A new folder holds exactly the changes under it, and can move as a whole.
  bool are_exact = false;

  [[nodiscard]] std::string of(const std::string& real) const {
    return folder + real.substr(base.size());
  }
};

struct PlacementFailure {
  std::string path;
  std::string reason;
};

/// The reason for a path that no longer has its `seen` stamp.
inline constexpr const char* changed_by_another = "someone else has just changed it";

enum class OnPlacementFailure { stop, go_on };

/// Takes each path from its `before` state, which must still have its `seen` stamp, to its `after`
/// state. A file comes from the drafts if it is there, and else from the store. No symlink is
/// followed, and all is on disk when this returns. Blocks.
std::vector<PlacementFailure> place(const Store& store, std::span<const FileChange> changes,
                                    const Drafts& drafts, OnPlacementFailure on_failure);

/// The name under which a file is written, beside its own, before it takes its place.
inline constexpr const char* placement_draft = ".tenter-draft";

}  // namespace tenter
