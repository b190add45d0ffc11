#pragma once

#include <tenter/runtime/snapshots.hpp>

#include "snapshots/net_change.hpp"

namespace tenter {

/// The changes that take the workspace back from `changes`. What they would replace goes into the
/// store, and what has to stay as it is goes into the report. Blocks.
FileChanges plan_undo(Store& store, std::span<const NetChange> changes, bool force,
                      UndoReport& report);

/// The path as a report names it: its folder for a generated file, and for one of git's own.
std::string reported_name(const FileChange& change);

/// The first of them, and how many more there are.
std::string names_of(std::span<const std::string> paths);

}  // namespace tenter
