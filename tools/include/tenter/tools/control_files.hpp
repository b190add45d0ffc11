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

/// Where a workspace's control files are or would be. `hooks` stands for a whole folder. Blocks.
std::vector<std::filesystem::path> control_paths(const std::filesystem::path& root);

/// The root of the repository that `folder` lies in, if `folder` has no `.git` folder of its own.
/// A repository that holds the home folder, as one of dot files does, does not count. Blocks.
std::optional<std::filesystem::path> repository_above(const std::filesystem::path& folder);

/// The nearest working tree around `folder`, up to `repository`. It is another in a submodule.
/// Blocks.
std::filesystem::path working_tree_around(const std::filesystem::path& folder,
                                          const std::filesystem::path& repository);

/// `control_paths` of `workspace`, and of each folder up to the repository above it. Blocks.
std::vector<std::filesystem::path> reachable_control_paths(const std::filesystem::path& workspace);

}  // namespace tenter
