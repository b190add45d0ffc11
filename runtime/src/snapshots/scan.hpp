#pragma once

#include <tenter/io/task.hpp>

#include "snapshots/store.hpp"
#include "snapshots/store_files.hpp"

// Finds the changes of whatever writes to the workspace directly.
namespace tenter {

/// Looks at every path under `open.roots`, and keeps the files that are new since `previous`. Of a
/// dependency or build folder it notes only that it is there. Throws if cancelled.
Task<Manifest> scan(Store& store, const Manifest::Open& open, const Manifest& previous);

/// What changed since the open manifest `before`. What was written after `until` is late. Blocks.
FileChanges changes_between(const Store& store, const Manifest& before, const Manifest& after,
                            std::int64_t until = INT64_MAX);

}  // namespace tenter
