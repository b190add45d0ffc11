#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <tenter/hooks/builtin/auto_format.hpp>
#include <tenter/hooks/builtin/protect_paths.hpp>
#include <tenter/runtime/permission_guard.hpp>
#include <tenter/tools/workspace.hpp>

namespace tenter::app {

/// The flags that say where settings come from.
struct SettingsSources {
  std::string workspace;
  std::vector<std::string> files;
  std::vector<std::string> claude_files;
  bool trust_workspace = false;
  std::string permission_mode;
};

/// All files and flags, merged.
struct Settings {
  std::string model;
  /// Where a relative `script:FILE` in `model` starts from.
  std::filesystem::path model_folder;
  std::filesystem::path audit_log;
  std::vector<ProtectedPath> protect;
  /// A later file's come first, because the first match wins.
  std::vector<Formatter> formatters;
  bool default_formatters = false;
  bool snapshots = true;
  PermissionMode permission_mode = PermissionMode::standard;
};

/// Throws `UsageError`. Warns of what an untrusted workspace's files ask for in vain.
Settings load_settings(const SettingsSources& sources, const Workspace& workspace);

/// `tenter/` under an XDG base directory; empty if neither `variable` nor `HOME` says where.
std::filesystem::path xdg_folder(const char* variable, const char* under_home);

}  // namespace tenter::app
