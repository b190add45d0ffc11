#pragma once

#include <filesystem>
#include <string>

#include "server/files/workspace_changes.hpp"
#include "server/http/options.hpp"

namespace tenter::app {

struct Unpacked {
  Upload upload;
  /// Of all its files.
  std::uint64_t bytes = 0;
};

/// Unpacks the tar file `archive` into `folder/prefix`, and creates those. It writes nothing until
/// it has read all of the archive once and found it within the limits. Blocks.
Unpacked unpack_archive(const std::filesystem::path& archive, const std::filesystem::path& folder,
                        const std::string& prefix, FileLimits limits);

}  // namespace tenter::app
