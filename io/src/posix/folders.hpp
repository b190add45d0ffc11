#pragma once

#include <fcntl.h>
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

/// Opens `file` for writing, creating it and its folders for their owner alone. Blocks.
inline Descriptor open_private_file(const std::filesystem::path& file, int flags) {
  create_private_folders(file.parent_path());
  Descriptor opened{
      ::open(file.c_str(), O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC | flags, 0600)};
  if (!opened) throw_errno(file.string());
  return opened;
}

}  // namespace tenter
