#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "shell/analysis.hpp"

namespace tenter {

/// The root of the repository that `folder` lies in, if `folder` has no `.git` folder of its own.
/// A repository that holds the home folder, as one of dot files does, does not count. Blocks.
std::optional<std::filesystem::path> repository_above(const std::filesystem::path& folder);

/// `control_paths` of `workspace`, and of each folder up to the repository above it. Blocks.
std::vector<std::filesystem::path> reachable_control_paths(const std::filesystem::path& workspace);

/// Whether the commands have git change something, which may be any file of its working tree.
bool changes_with_git(const shell::Analysis& analysis);

}  // namespace tenter
