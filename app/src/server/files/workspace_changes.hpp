#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include <tenter/agent/agent.hpp>

#include "snapshots/workspace_lock.hpp"

// A client changes a workspace as a person at its disk would: between the calls of its sessions,
// and on no session's record.

namespace tenter::app {

/// Takes the lock that the sessions' calls take. Throws 409 if a call keeps it for long.
Task<std::shared_ptr<WorkspaceLock>> lock_workspace(const Agent& agent,
                                                    std::filesystem::path workspace);

/// Waits for a change that is being applied, or takes back one that a crash has cut short.
Task<> settle_workspace(const Agent& agent, std::filesystem::path workspace);

/// Files that wait to go into a workspace.
struct Upload {
  enum class Kind { file, folder, symlink };

  /// Has them, laid out as they will be.
  std::filesystem::path folder;
  /// All that is in it.
  std::map<std::string, Kind, std::less<>> entries;
  std::size_t path_bytes = 0;

  /// Enters `path` and the folders above it. Throws `std::invalid_argument` if that would take
  /// something both for a folder and not.
  void add(std::string_view path, Kind kind);
};

/// Moves all of it into the workspace or, even in a crash, none. Gives how many files and symlinks
/// it has replaced.
Task<std::size_t> place_upload(const Agent& agent, std::filesystem::path workspace, Upload upload);

}  // namespace tenter::app
