#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include <tenter/shell/paths.hpp>

// How the programs on `PATH` are reached, so that the sandbox can keep the way open. These block.

namespace tenter {

inline constexpr std::array system_folders{"/usr",   "/bin",    "/sbin", "/lib", "/lib32",
                                           "/lib64", "/libx32", "/etc",  "/opt"};

/// Whether `path` is one of `folders`, or lies under one.
bool lies_in(const std::filesystem::path& path, const auto& folders) {
  return std::ranges::any_of(folders, [&](const auto& folder) {
    return shell::is_within(path.native(), std::filesystem::path{folder}.native());
  });
}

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

/// The programs on `PATH` that lie in one of `hidden`, or are symlinks that lead out of their own
/// folder and the system's. Each is named by its folder as `PATH` has it.
std::vector<std::filesystem::path> programs_out_of_sight(std::vector<std::filesystem::path> hidden);

}  // namespace tenter
