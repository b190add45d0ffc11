#pragma once

#include <span>

#include <tenter/tools/git.hpp>

namespace tenter {

inline constexpr std::size_t max_index_bytes = std::size_t{512} << 20U;

/// With their line ends as they are, and as git may have converted them.
std::set<std::string> blobs_of(const std::string& bytes, std::size_t digits);

/// False only if git does not track the file. It takes a small part of the time of `GitIndex::of`.
/// Blocks.
bool may_track(const std::filesystem::path& working_tree, std::string_view path);

/// The same for two indexes that stage the same, however often `git status` has refreshed them.
std::string staged_digest(std::string_view index_bytes);

/// The working tree that a repository's folder says it has. Blocks.
std::filesystem::path working_tree_for(const std::filesystem::path& git_folder);

/// Git notes each file's inode and time of change, and both differ once a file has left an overlay.
/// `git merge --abort` and `git apply --index` would take such a file for modified, so this notes
/// them anew in the index `file`. `moved` are absolute paths. Blocks.
void note_moved_files(const std::string& file, std::span<const std::string> moved);

}  // namespace tenter
