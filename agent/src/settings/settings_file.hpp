#pragma once

#include "settings/settings.hpp"

namespace tenter {

enum class Dialect { tenter, claude, mcp };

struct SettingsFile {
  std::filesystem::path path;
  Dialect dialect;
  bool trusted;
  std::string text;
  /// The project's folder that it was found in, where its paths start and its programs run. Empty
  /// for any other file, for which the workspace is that folder.
  std::filesystem::path folder;
  /// False for a plain `Agent`, which takes only what restricts from any file that it finds.
  bool can_be_trusted = true;
  /// Its author reads the errors about it, and must learn nothing of this process's environment.
  bool is_tenants = false;
};

/// Checks the whole file, and merges it into `settings`. Of an untrusted file only what restricts
/// is merged, and a warning lists the rest.
void apply_settings_file(const SettingsFile& file, Settings& settings);

/// Throws `UsageError`, listing the modes.
PermissionMode mode_named(std::string_view name);

}  // namespace tenter
