#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <tenter/io/path.hpp>

// These ask only the kernel's cache of names, which is always current and never waits for a disk.
// So they may run on the loop, where they take far less time than a switch to another thread.
namespace tenter {

enum class CachedPath : std::uint8_t {
  found,
  missing,
  /// A file stands where the path needs a folder.
  not_a_folder,
  /// The path leads through a symlink or ends in one, or it takes the disk to tell.
  unknown,
};

CachedPath look_up_cached(const std::string& path);

/// What `resolve_path` gives, if the cache shows that there is no symlink on the way.
std::optional<ResolvedPath> resolve_cached(const std::filesystem::path& root, std::string_view path,
                                           bool fenced = false, Accents accents = Accents::exact);

}  // namespace tenter
