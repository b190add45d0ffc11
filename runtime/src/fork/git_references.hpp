#pragma once

#include "fork/tree_copy.hpp"

namespace tenter {

/// What a repository had checked out.
struct Head {
  /// Empty if there was no commit, or no reflog tells.
  std::string commit;
  /// Since when.
  std::int64_t time = 0;
  /// It has moved on since.
  bool has_moved = false;
};

/// Takes the branches, tags and `HEAD` of the repository `folder` back to `time`, by their reflogs.
/// That covers the commits of people, of which no snapshot knows. Blocks.
Head rewind_references(TreeCopy& tree, const std::string& folder, std::int64_t time);

}  // namespace tenter
