#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "sandbox/search_path.hpp"

namespace tenter {

/// What the user's programs need, and how they get there.
struct Toolchain {
  Route route;
  /// Beside its end: the folders that belong to the installation whose `bin` that is, or is in.
  std::vector<std::filesystem::path> parts;
};

/// What `PATH` and the toolchains' variables lead to, and the usual version managers. Blocks.
std::vector<Toolchain> find_toolchains(std::vector<std::filesystem::path> hidden);

/// One of the user's configuration files, or a file that it names.
struct ConfigFile {
  Route route;
  /// What it holds, less its credentials; absent if it has none.
  std::optional<std::string> harmless_text;
};
/// Blocks.
std::vector<ConfigFile> find_config_files();

}  // namespace tenter
