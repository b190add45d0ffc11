#pragma once

#include <optional>

#include <tenter/tools/control_files.hpp>

// Linked worktrees and submodules.

namespace tenter {

/// If `root` is a linked worktree, and its repository says so too: that repository's folder.
/// Blocks.
std::optional<std::filesystem::path> shared_git_folder(const std::filesystem::path& root);

/// If `root` is a linked worktree: its record in the repository. Blocks.
std::optional<std::filesystem::path> own_worktree(const std::filesystem::path& root);

/// The repository's records of its worktrees outside `root`; or, past a limit, the folder of all
/// records. Blocks.
std::vector<std::filesystem::path> other_worktrees(const std::filesystem::path& root);

/// The folder of the submodules' repositories, if it has more than `control_paths` lists. Blocks.
std::optional<std::filesystem::path> overfull_modules(const std::filesystem::path& root);

}  // namespace tenter
