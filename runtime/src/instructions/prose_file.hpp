#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Finding and reading the files that people write for a model. All of it blocks.

namespace tenter {

/// From the root of the repository that holds `workspace` down to it; just itself, if none does.
std::vector<std::filesystem::path> project_folders(const std::filesystem::path& workspace,
                                                   bool workspace_only);

/// Those of `names` that `folder` has, in any letter case, in the order of `names`.
std::vector<std::filesystem::path> files_named(const std::filesystem::path& folder,
                                               std::span<const std::string_view> names);

/// What `folder` holds, in order of name, less what is hidden. It looks at `budget` entries at
/// most, and takes those off it.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder,
                                              std::size_t& budget);

/// Whether a file, by its absolute path, is git's own or of a kind that holds secrets.
bool is_private(const std::filesystem::path& file);

struct Prose {
  /// UTF-8 with LF line ends, without a BOM or blank lines around it.
  std::string text;
  /// The file went on past the limit.
  bool is_cut = false;
};

/// Throws `std::runtime_error`, naming the cause and the remedy but not the file.
///
/// A project's files load without trust and go to the model's provider, so a symlink must not lead
/// out of `project` or to a secret. For the user's own, `project` is empty.
Prose read_prose(const std::filesystem::path& file, const std::filesystem::path& project,
                 std::size_t max_bytes);

}  // namespace tenter
