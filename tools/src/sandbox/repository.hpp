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

/// The nearest working tree around `folder`, up to `repository`. It is another in a submodule.
/// Blocks.
std::filesystem::path working_tree_around(const std::filesystem::path& folder,
                                          const std::filesystem::path& repository);

/// Whether it is git or a tool of git's, and may rewrite any file of the working tree.
bool rewrites_working_tree(const shell::Command& command);

/// Whether something other than git could change files outside the workspace, if it were let.
bool may_stray(const shell::Analysis& analysis);

/// Whether the whole working tree is to be writable for the commands: where git needs that, and
/// where only git and its hooks could use it.
bool opens_working_tree(const shell::Analysis& analysis);

}  // namespace tenter
