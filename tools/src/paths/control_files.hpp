#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

// The files that decide what runs outside the sandbox, and that no agent may therefore change.

namespace tenter {

/// From a workspace's root.
inline constexpr auto settings_files = std::to_array<std::string_view>(
    {".tenter/settings.json", ".claude/settings.json", ".claude/settings.local.json", ".mcp.json"});

/// From a repository's own folder.
inline constexpr auto git_control_files =
    std::to_array<std::string_view>({"config", "config.worktree", "commondir", "hooks"});

/// By its absolute path alone.
bool is_control_file(std::string_view path);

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

/// Where a workspace's control files are or would be. `hooks` stands for a whole folder. Blocks.
std::vector<std::filesystem::path> control_paths(const std::filesystem::path& root);

}  // namespace tenter
