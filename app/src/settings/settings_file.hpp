#pragma once

#include "settings/settings.hpp"

namespace tenter::app {

enum class Dialect { tenter, claude, mcp };

struct SettingsFile {
  std::filesystem::path path;
  Dialect dialect;
  bool trusted;
  std::string text;
};

/// Checks the whole file, and merges it into `settings`. Of an untrusted file only what restricts
/// is merged, and a warning lists the rest.
void apply_settings_file(const SettingsFile& file, Settings& settings);

/// Throws `UsageError`, listing the modes.
PermissionMode mode_named(std::string_view name);

}  // namespace tenter::app
