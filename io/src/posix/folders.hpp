#pragma once

#include <sys/stat.h>

#include <filesystem>

#include "posix/descriptor.hpp"

namespace tenter {

/// Creates whatever is missing of `folder`, an absolute path, for its owner alone. Blocks.
inline void create_private_folders(const std::filesystem::path& folder) {
  if (is_directory(folder)) return;
  create_private_folders(folder.parent_path());
  if (::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) throw_errno(folder.string());
}

}  // namespace tenter
