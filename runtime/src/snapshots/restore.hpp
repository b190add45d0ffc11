#pragma once

#include <tenter/runtime/snapshots.hpp>

#include "snapshots/git.hpp"

namespace tenter {

/// Takes each path from its `after` state, which it has now, back to its `before` state.
/// `changes` is sorted by path. It follows no symlink, and a path that fails is reported.
Task<> restore(const Git& git, const std::filesystem::path& workspace,
               std::span<const FileChange> changes, UndoReport& report);

}  // namespace tenter
