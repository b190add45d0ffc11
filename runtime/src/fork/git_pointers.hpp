#pragma once

#include "fork/tree_copy.hpp"

// The files by which git's folders and working trees find each other.
namespace tenter {

/// Whether this is a `.git` that is no folder, or the way back to one.
bool is_git_pointer(std::string_view path, std::uint32_t mode);

/// Makes the fork's repositories its own, so that no git command in it reaches the original. Gives
/// the working trees that have lost their `.git`, because it led to what was not copied. Blocks.
std::vector<std::string> redirect_git_pointers(TreeCopy& tree);

}  // namespace tenter
