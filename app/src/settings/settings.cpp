#include "settings/settings.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <tenter/io/text.hpp>

#include "commands/exit_code.hpp"
#include "settings/folders.hpp"
#include "settings/json_file.hpp"
#include "settings/settings_file.hpp"
#include "trust/named_scripts.hpp"
#include "trust/trust_record.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;
using Files = std::vector<SettingsFile>;

constexpr std::size_t max_settings_bytes = std::size_t{1} << 20U;

constexpr std::array<std::pair<const char*, Dialect>, 4> workspace_files{{
    {".mcp.json", Dialect::mcp},
    {".claude/settings.json", Dialect::claude},
    {".claude/settings.local.json", Dialect::claude},
    {".tenter/settings.json", Dialect::tenter},
}};

bool is_present(const fs::path& file) {
  std::error_code error;
  const auto type = fs::status(file, error).type();
  if (type == fs::file_type::regular) return true;
  if (type == fs::file_type::not_found && !fs::is_symlink(file, error)) return false;
  // Passing over it could drop a guard, and reading a FIFO could hang.
  throw UsageError{fmt::format("{} is not a readable file; mend or remove it", file.string())};
}

SettingsFile read_trusted(const fs::path& path, Dialect dialect) {
  return {path, dialect, true, read_text_file(path, max_settings_bytes)};
}

fs::path user_file() {
  const fs::path folder = xdg_folder("XDG_CONFIG_HOME", ".config");
  return folder.empty() ? folder : folder / "settings.json";
}

Files read_workspace_files(const Workspace& workspace) {
  Files files;
  for (const auto& [name, dialect] : workspace_files) {
    if (is_present(workspace.root() / name))
      files.push_back(read_trusted(workspace.root() / name, dialect));
  }
  return files;
}

void warn_of_windows_scripts(const Workspace& workspace, Settings& settings) {
  for (const auto& [script, digest] : settings.scripts) {
    if (!digest.ends_with("+x")) continue;
    std::array<char, 256> start{};
    std::ifstream{workspace.root() / script}.getline(start.data(), start.size());
    if (const std::string_view line{start.data()}; line.starts_with("#!") && line.ends_with('\r')) {
      settings.warnings.push_back(
          script +
          " has Windows line ends, so it fails if it is started by its #! line; save it with LF");
    }
  }
}

/// Rules and skills are found up to the repository's root, so people expect that of settings too.
void warn_of_files_above(const Workspace& workspace, Settings& settings) {
  const fs::path top = repository_around(workspace.root());
  for (fs::path folder = workspace.root(); folder != top;) {
    folder = folder.parent_path();
    for (const auto& [name, dialect] : workspace_files) {
      std::error_code hidden;
      const fs::path file = folder / name;
      const auto is_same = [&](const fs::path& used) { return equivalent(used, file, hidden); };
      if (!exists(file, hidden) || std::ranges::any_of(settings.files, is_same)) continue;
      settings.warnings.push_back(
          fmt::format("{} does not apply in a subfolder; start in {}, or pass that as --workspace",
                      file.string(), folder.string()));
    }
  }
}

Settings merge(const Files& files, const Workspace& workspace) {
  Settings settings;
  for (const SettingsFile& file : files) apply_settings_file(file, settings);
  settings.scripts = named_scripts(settings, workspace);
  warn_of_windows_scripts(workspace, settings);
  return settings;
}

/// The digests are of the very bytes that are parsed, so no edit can slip in between.
WorkspaceOffer offer_of(const Files& files, const Workspace& workspace) {
  WorkspaceOffer offer{merge(files, workspace)};
  offer.files = offer.settings.scripts;
  for (const SettingsFile& file : files)
    offer.files[file.path.lexically_relative(workspace.root())] = digest_of_text(file.text);
  return offer;
}

std::optional<TrustRecord> record_for(const SettingsSources& sources, const Workspace& workspace) {
  const fs::path state = find_state_folder(sources.state_dir);
  if (state.empty() || sources.trust_workspace || sources.hosting) return std::nullopt;
  return TrustRecord{state, workspace.root()};
}

void confine_for_hosting(Settings& settings) {
  SandboxOptions& sandbox = settings.sandbox;
  if (sandbox.mode != SandboxMode::off) sandbox.mode = SandboxMode::on;
  sandbox.strict = true;
  for (const auto* paths : {&sandbox.readable, &sandbox.writable}) {
    if (std::ranges::all_of(*paths, &fs::path::is_absolute)) continue;
    throw UsageError{"a server has many workspaces, so the sandbox's paths must be absolute"};
  }
  sandbox.hidden.insert(sandbox.hidden.end(), settings.files.begin(), settings.files.end());
  if (!settings.audit_log.empty()) sandbox.hidden.push_back(absolute(settings.audit_log));
}

/// A command of the tenant's may be swapping folders for links meanwhile.
std::optional<std::string> read_tenants_file(const Workspace& workspace, const char* name) {
  const auto unreadable = [name] {
    return UsageError{
        fmt::format("{} is not a readable file in the workspace; mend or remove it", name)};
  };
  const ResolvedPath path = workspace.resolve(name);
  if (!path.inside_workspace()) throw unreadable();
  open_how how{.flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  const auto descriptor = ::syscall(SYS_openat2, AT_FDCWD, path.real.c_str(), &how, sizeof how);
  if (descriptor < 0 && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  if (descriptor < 0) throw std::system_error{errno, std::generic_category(), name};
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file{
      ::fdopen(static_cast<int>(descriptor), "r"), std::fclose};
  if (struct stat status{};
      ::fstat(static_cast<int>(descriptor), &status) != 0 || !S_ISREG(status.st_mode))
    throw unreadable();
  return read_text(file.get(), name, max_settings_bytes);
}

void require_unchanged(const Fingerprint& trusted, const Fingerprint& now) {
  const auto changed = differences(trusted, now);
  if (changed.empty()) return;
  throw TrustLapsed{fmt::format(
      "{} changed since this workspace was trusted. Read {}, then run tenter trust again.",
      fmt::join(changed, ", "), changed.size() == 1 ? "it" : "them")};
}

}  // namespace

Settings load_settings(const SettingsSources& sources, const Workspace& workspace) {
  Files files = sources.hosting ? Files{} : read_workspace_files(workspace);
  const auto record = record_for(sources, workspace);
  const auto trusted = record ? record->load() : std::nullopt;
  if (trusted) require_unchanged(*trusted, offer_of(files, workspace).files);
  for (SettingsFile& file : files) file.trusted = trusted || sources.trust_workspace;
  if (sources.only_own_files)
    std::erase_if(files, [](const SettingsFile& file) { return file.dialect != Dialect::tenter; });

  if (const fs::path own = user_file(); !own.empty() && is_present(own))
    files.insert(files.begin(), read_trusted(own, Dialect::tenter));
  const auto add_named = [&](const fs::path& path, Dialect dialect) {
    // Named and found is one file, and naming it trusts it.
    std::erase_if(files, [&](const SettingsFile& found) {
      std::error_code missing;
      return fs::equivalent(found.path, path, missing);
    });
    files.push_back(read_trusted(path, dialect));
  };
  for (const std::string& path : sources.claude_files) add_named(path, Dialect::claude);
  for (const std::string& path : sources.files) add_named(path, Dialect::tenter);

  Settings settings = merge(files, workspace);
  if (!sources.permission_mode.empty())
    settings.permission_mode = mode_named(sources.permission_mode);
  for (const fs::path& file : settings_paths(sources, workspace)) {
    if (std::error_code missing; !is_other(file, missing)) settings.files.push_back(absolute(file));
  }
  if (const fs::path state = find_state_folder(sources.state_dir); !state.empty())
    settings.state_folder = absolute(state);
  settings.sandbox.hidden = sources.hidden;
  if (!sources.launcher.empty() && !settings.servers.empty())
    settings.sandbox.readable.push_back(sources.launcher);
  sources.hosting ? confine_for_hosting(settings) : warn_of_files_above(workspace, settings);
  return settings;
}

std::optional<Settings> load_restrictions(const Workspace& workspace) {
  std::optional<Settings> settings;
  for (const auto& [name, dialect] : workspace_files) {
    if (dialect == Dialect::mcp) continue;
    if (auto text = read_tenants_file(workspace, name))
      apply_settings_file({name, dialect, false, std::move(*text)},
                          settings ? *settings : settings.emplace());
  }
  return settings;
}

void log_warnings(const Settings& settings) {
  for (const std::string& warning : settings.warnings) spdlog::warn("{}", printable_line(warning));
}

WorkspaceOffer read_workspace_offer(const Workspace& workspace) {
  return offer_of(read_workspace_files(workspace), workspace);
}

std::vector<fs::path> settings_paths(const SettingsSources& sources, const Workspace& workspace) {
  std::vector<fs::path> paths{user_file()};
  for (const auto& [name, dialect] : workspace_files) {
    if (!sources.hosting) paths.push_back(workspace.root() / name);
  }
  paths.insert(paths.end(), sources.claude_files.begin(), sources.claude_files.end());
  paths.insert(paths.end(), sources.files.begin(), sources.files.end());
  if (const auto record = record_for(sources, workspace)) paths.push_back(record->file());
  std::erase(paths, fs::path{});
  return paths;
}

}  // namespace tenter::app
