#pragma once

#include "snapshots/store.hpp"

// What a store stops keeping. These need the workspace's lock, and block.
namespace tenter {

/// Adds to the store's size. Past `max_bytes`, it drops the files of dependency and build folders,
/// and then others, the oldest first.
void count_kept_bytes(const Store& store, std::uint64_t added, std::uint64_t max_bytes);

/// Deletes all that the sessions have, and every file that is then unused. It needs no free space.
void drop_sessions(const Store& store, const std::vector<std::string>& sessions);

}  // namespace tenter
