#pragma once

#include <span>

#include <tenter/io/task.hpp>
#include <tenter/runtime/snapshots.hpp>

#include "snapshots/store.hpp"

// The git program, at work on a store of ours. It reads no configuration, and never touches the
// workspace. Failures are exceptions.
namespace tenter {

struct GitCommand {
  std::filesystem::path repository;
  std::filesystem::path directory;
  std::vector<std::string> arguments;
  std::string input;
  std::vector<std::string> environment;
};

/// Gives what it prints.
Task<std::string> run_git(GitCommand command);
/// All that git needs to take a folder for a repository. Blocks.
void create_repository(const std::filesystem::path& folder);

/// Whether a patch can show this side of a change. Blocks.
bool can_show(const Store& store, const FileState& state);

/// Must be awaited shielded.
Task<std::string> patch_of(const Store& store, std::span<const FileChange> changes, PatchForm form);

/// Release 1.0.0 kept files as git objects. This makes plain files of those that `states` need.
Task<> unpack(Store& store, std::vector<FileState> states);

}  // namespace tenter
