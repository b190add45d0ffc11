#pragma once

#include "snapshots/git.hpp"
#include "snapshots/store_files.hpp"

namespace tenter {

/// A file that is new to the snapshots may only have been ignored until now, and its times do not
/// tell once `sed -i` has replaced it. So if `changes` include a `.gitignore`, this marks the new
/// files that `before` ignored as not saved, and an undo will not delete them.
Task<> spare_formerly_ignored(const Git& git, const Manifest& before,
                              std::vector<FileChange>& changes);

}  // namespace tenter
