#pragma once

#include <filesystem>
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
  /// A command made only of these, such as `npm install *`, may change the file.
  std::vector<std::string> except_commands;
  /// Where the pattern starts: absolute, with symlinks resolved. Empty: at the workspace.
  std::filesystem::path folder;
};

struct ProtectionOptions {
  /// More files to protect like a workspace's settings, by their absolute paths.
  std::vector<std::filesystem::path> settings_files;
};

/// `protect_paths`: skips any call that shows a change to a protected file, however the path is
/// spelled. In `before_apply` it rejects the changes that were made anyway, unless git checked them
/// out, and asks about those to Tenter's and Claude Code's settings and to git's hooks and config.
/// If it fails, it blocks. Throws `std::invalid_argument` for a bad pattern.
Hook protect_paths_hook(const std::vector<ProtectedPath>& paths = {},
                        ProtectionOptions options = {});

}  // namespace tenter
