#pragma once

#include <filesystem>
#include <vector>

// How the programs on `PATH` are reached, so that the sandbox can keep the way open. These block.

namespace tenter {

struct Symlink {
  /// Its folder is free of symlinks.
  std::filesystem::path path;
  std::filesystem::path target;
};

struct Route {
  std::vector<Symlink> links;
  /// Empty if it does not exist.
  std::filesystem::path end;
};

/// Follows an absolute path as the kernel would.
Route route_of(const std::filesystem::path& path);

/// The absolute ones, as they are written.
std::vector<std::filesystem::path> folders_on_path();

/// The programs on `PATH` that lie in one of `folders`, or whose own symlinks lead through one.
/// Each is named by its folder as `PATH` has it.
std::vector<std::filesystem::path> programs_behind(std::vector<std::filesystem::path> folders);

}  // namespace tenter
