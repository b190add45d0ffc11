#pragma once

#include <filesystem>
#include <string>

#include "server/services/call.hpp"

// A folder of a workspace as a tar archive. `folder` is as the client gave it; empty for the top.

namespace tenter::app {

struct PutArchive {
  /// Symlinks count as files.
  std::size_t files = 0;
  std::size_t replaced = 0;
  std::uint64_t bytes = 0;
};

/// Adds all of the archive to the workspace, or nothing.
Task<PutArchive> put_archive(const Services& services, std::filesystem::path workspace,
                             std::string folder, ByteSource bytes);

Task<Response> send_archive(const Services& services, std::filesystem::path workspace,
                            std::string folder, bool is_gzipped);

}  // namespace tenter::app
