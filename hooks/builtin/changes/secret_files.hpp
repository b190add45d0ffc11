#pragma once

#include <filesystem>

#include <tenter/shell/secrets.hpp>

namespace tenter {

/// A `FilePicker`. Blocks.
inline bool is_secret_file(const std::filesystem::path& path,
                           const std::filesystem::path& /*workspace*/) {
  std::error_code missing;
  // A venv can be called `.env`.
  return holds_secrets(path.native()) && !is_directory(path, missing);
}

}  // namespace tenter
