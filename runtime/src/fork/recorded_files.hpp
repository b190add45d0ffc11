#pragma once

#include "fork/versions.hpp"

namespace tenter {

/// Puts a version from the snapshots into the fork. Returns false if it is no longer kept. Blocks.
bool put_version(TreeCopy& tree, Store& store, const std::string& path,
                 const Versions::Version& version);

/// Reverses all that calls and undos have changed since the point. Gives what had to stay as it
/// is: dependency and build folders, and other sessions' work. Throws `std::invalid_argument` if
/// any other file is no longer kept. Blocks.
std::set<std::string> reverse_changes(TreeCopy& tree, Store& store, const RecordedChanges& changes);

}  // namespace tenter
