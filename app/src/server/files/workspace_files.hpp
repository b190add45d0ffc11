#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "server/files/tree_walk.hpp"
#include "server/services/call.hpp"

// Single files of a workspace, which `find_within_reach` gives. A `path` is as the client gave it.
// These throw `HttpError` or `std::invalid_argument` for one that leads outside.

namespace tenter::app {

struct PutFile {
  /// Where it went, after symlinks.
  FileEntry entry;
  bool is_new = false;
};

/// Creates or replaces the file in one step, with any missing folders. Unless `is_executable` says
/// otherwise, a replaced file keeps its mode.
Task<PutFile> put_file(const Services& services, std::filesystem::path workspace, std::string path,
                       ByteSource bytes, std::optional<bool> is_executable = {});

/// Throws 404 if it is no regular file, and 403 if the operator's rules deny reading it.
Task<Response> send_file(const Services& services, std::filesystem::path workspace,
                         std::string path);

/// A symlink goes itself, and not its target. A folder must be empty, unless `is_recursive`.
Task<> delete_file(const Services& services, std::filesystem::path workspace, std::string path,
                   bool is_recursive = false);

/// What `folder` holds, to `max_depth`. Throws 404 if there is no such folder.
Task<Page<FileEntry>> list_files(const Services& services, std::filesystem::path workspace,
                                 std::string folder, PageQuery page,
                                 std::size_t max_depth = SIZE_MAX);

json::object to_json(const FileEntry& entry);

}  // namespace tenter::app
