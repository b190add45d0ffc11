#pragma once

#include <functional>

#include <tenter/runtime/snapshots.hpp>

#include "fork/path_map.hpp"
#include "store/store.hpp"

// A fork is a copy of a session's first records, and a copy of its workspace that is then taken
// back to that step. It takes no lock of the original's, which may be running: the snapshots are
// read after the copy, so they cover whatever a call has changed meanwhile.
namespace tenter {

/// Stores the fork's records. Returns false if the fork is not wanted after all.
using ForkWriter = std::function<Task<bool>(std::string id, std::vector<Record> records)>;

/// As `Snapshots::fork`. Must be awaited shielded.
Task<ForkReport> fork_session(Snapshots snapshots, std::shared_ptr<JournalStore> journal,
                              std::string session, ForkOptions options, Reach reach,
                              ForkWriter write);

}  // namespace tenter
