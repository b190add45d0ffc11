#pragma once

#include <filesystem>
#include <vector>

#include <tenter/shell/analysis.hpp>

#include "rules/host_pattern.hpp"

namespace tenter {

struct Registry {
  HostPattern host;
  /// The user's own configuration names it, and so vouches for its address.
  bool is_configured = false;
};

bool installs_packages(const shell::Analysis& analysis);

/// Those of the package managers that install something in `analysis`. A file in `workspace`, which
/// a command could have written, counts for nothing. Blocks.
std::vector<Registry> registries_for(const shell::Analysis& analysis,
                                     const std::filesystem::path& workspace);

}  // namespace tenter
