#pragma once

#include <filesystem>

#include <tenter/shell/secrets.hpp>
#include <tenter/tools/file_redaction.hpp>

namespace tenter {

/// A `FilePicker`. Blocks.
inline bool is_secret_file(const std::filesystem::path& path,
                           const std::filesystem::path& /*workspace*/) {
  std::error_code missing;
  // A venv can be called `.env`.
  return holds_secrets(path.native()) && !is_directory(path, missing);
}

/// The secret files of the workspace's repository, and those that keep a secret among ordinary
/// settings, such as `.npmrc`. A fenced search stays in the workspace. Blocks.
FileFinder::Found find_files_with_secrets(const std::filesystem::path& workspace, bool is_fenced);

}  // namespace tenter
