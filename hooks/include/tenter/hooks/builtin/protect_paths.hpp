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
  /// Where a version that had to make way is kept. Empty: the system's temporary folder.
  std::filesystem::path displaced;
};

/// `protect_paths`: skips any call that shows a change to a protected file, however the path is
/// spelled. After a command, or a tool of unknown effects, it puts back those that changed anyway,
/// unless they are ignored or git checked them out. Tenter's and Claude Code's settings, and git's
/// hooks and config, are always protected. It is a guard, and blocks the call if it fails. Throws
/// `std::invalid_argument` for a bad pattern.
Hook protect_paths_hook(const std::vector<ProtectedPath>& paths = {},
                        ProtectionOptions options = {});

}  // namespace tenter
