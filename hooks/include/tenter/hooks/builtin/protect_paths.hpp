#pragma once

#include <string>
#include <vector>

#include <tenter/hooks/hook.hpp>

namespace tenter {

struct ProtectedPath {
  /// A gitignore pattern: `package.json` matches at any depth. A later `!pattern` makes an
  /// exception.
  std::string pattern;
  /// What the model should do instead.
  std::string advice;
};

/// `protect_paths`: skips any call that declares a write to a protected file, however the path is
/// spelled. It does not look into shell commands. It is a guard, and blocks the call if it fails.
/// Throws `std::invalid_argument` for a bad pattern.
Hook protect_paths_hook(const std::vector<ProtectedPath>& paths);

}  // namespace tenter
