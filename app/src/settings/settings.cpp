#include "settings/settings.hpp"

#include <algorithm>

#include <spdlog/spdlog.h>

#include <tenter/io/text.hpp>

#include "commands/exit_code.hpp"
#include "settings/settings_file.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;

bool is_present(const fs::path& file) {
  std::error_code error;
  const auto type = fs::status(file, error).type();
  if (type == fs::file_type::regular) return true;
  if (type == fs::file_type::not_found && !fs::is_symlink(file, error)) return false;
  // Passing over it could drop a guard, and reading a FIFO could hang.
  throw UsageError{fmt::format("{} is not a readable file; mend or remove it", file.string())};
}

std::vector<SettingsFile> find_files(const SettingsSources& sources, const fs::path& workspace) {
  std::vector<SettingsFile> files;
  const auto add_found = [&](const fs::path& path, Dialect dialect, bool trusted) {
    if (is_present(path)) files.push_back({path, dialect, trusted});
  };
  const auto add_named = [&](const fs::path& path, Dialect dialect) {
    // Named and found is one file, and naming it trusts it.
    std::erase_if(files, [&](const SettingsFile& found) {
      std::error_code missing;
      return fs::equivalent(found.path, path, missing);
    });
    files.push_back({path, dialect, true});
  };

  if (const fs::path config = xdg_folder("XDG_CONFIG_HOME", ".config"); !config.empty()) {
    add_found(config / "settings.json", Dialect::tenter, true);
  }
  add_found(workspace / ".claude/settings.json", Dialect::claude, sources.trust_workspace);
  add_found(workspace / ".claude/settings.local.json", Dialect::claude, sources.trust_workspace);
  add_found(workspace / ".tenter/settings.json", Dialect::tenter, sources.trust_workspace);
  for (const std::string& path : sources.claude_files) add_named(path, Dialect::claude);
  for (const std::string& path : sources.files) add_named(path, Dialect::tenter);
  return files;
}

}  // namespace

fs::path xdg_folder(const char* variable, const char* under_home) {
  // The XDG specification has a relative path ignored.
  const char* base = std::getenv(variable);
  if (base && *base == '/') return fs::path{base} / "tenter";
  const char* home = std::getenv("HOME");
  return home && *home == '/' ? fs::path{home} / under_home / "tenter" : fs::path{};
}

Settings load_settings(const SettingsSources& sources, const Workspace& workspace) {
  Settings settings;
  for (const SettingsFile& file : find_files(sources, workspace.root())) {
    const std::vector<std::string> ignored = apply_settings_file(file, settings);
    if (ignored.empty()) continue;
    spdlog::warn("{} is not trusted, so these do not apply: {}. Read it, then pass --trust.",
                 printable_line(file.path.string()),
                 printable_line(fmt::to_string(fmt::join(ignored, ", "))));
  }
  if (!sources.permission_mode.empty())
    settings.permission_mode = mode_named(sources.permission_mode);
  return settings;
}

}  // namespace tenter::app
