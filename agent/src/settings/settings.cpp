#include "settings/settings.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>

#include <fmt/ranges.h>

#include <tenter/io/text.hpp>

#include "input/json_file.hpp"
#include "input/usage_error.hpp"
#include "log/log.hpp"
#include "settings/claude_entries.hpp"
#include "settings/folders.hpp"
#include "settings/hook_entries.hpp"
#include "settings/named_scripts.hpp"
#include "settings/settings_file.hpp"
#include "trust/trust_record.hpp"

namespace tenter {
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

fs::path users_claude_file(const SettingsSources& sources) {
  const bool is_wanted = sources.scope <= SettingsScope::restrictions && !claude_folder().empty();
  return is_wanted ? claude_folder() / "settings.json" : "";
}

bool are_same(const fs::path& one, const fs::path& other) {
  std::error_code missing;
  return fs::equivalent(one, other, missing);
}

std::vector<fs::path> folders_for(const SettingsSources& sources, const Workspace& workspace) {
  return sources.scope == SettingsScope::tenants ? std::vector<fs::path>{}
                                                 : settings_folders(workspace.root());
}

Files read_files_in(const fs::path& folder) {
  Files files;
  for (const auto& [name, dialect] : workspace_files) {
    if (is_present(folder / name))
      files.emplace_back(read_trusted(folder / name, dialect)).folder = folder;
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

void warn_of_missing_scripts(const Workspace& workspace, bool hosting, Settings& settings) {
  for (const ConfiguredHook& hook : settings.hooks) {
    const fs::path script = missing_script(hook.spec, workspace.root());
    // A server's relative script is looked for in each tenant's workspace.
    if (script.empty() || (hosting && ResolvedPath{workspace.root(), script}.inside_workspace()))
      continue;
    settings.warnings.push_back(
        fmt::format("{}: {} does not exist, so this hook fails; put it back, or remove the hook",
                    hook.source, script.string()));
  }
}

void find_scripts(const Workspace& workspace, Settings& settings) {
  settings.scripts = named_scripts(settings, workspace);
  warn_of_windows_scripts(workspace, settings);
}

/// The digests are of the very bytes that are parsed, so no edit can slip in between.
FolderOffer offer_of(const Files& files, const fs::path& folder) {
  FolderOffer offer;
  for (const SettingsFile& file : files) apply_settings_file(file, offer.settings);
  find_scripts(Workspace{folder}, offer.settings);
  offer.files = offer.settings.scripts;
  for (const SettingsFile& file : files)
    offer.files[file.path.lexically_relative(folder)] = digest_of_text(file.text);
  return offer;
}

std::optional<TrustRecord> record_for(const SettingsSources& sources, const fs::path& folder) {
  const fs::path state = find_state_folder(sources.state_dir);
  if (state.empty() || sources.trust_workspace || sources.scope == SettingsScope::restrictions)
    return std::nullopt;
  return TrustRecord{state, folder};
}

void confine_for_hosting(Settings& settings) {
  // All tenants share a guard, so one of them could make it fail for the others.
  for (ConfiguredHook& hook : settings.hooks) {
    const std::string& event = hook.spec.event;
    const bool is_guard = event == "PreToolUse" || event == "PreConnect" || event == "PreApply";
    if (is_guard && !hook.names_failure_mode) hook.spec.on_failure = OnFailure::block;
  }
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

void require_unchanged(const Fingerprint& trusted, Fingerprint now, const fs::path& folder) {
  // A release may stop running a script that an earlier one ran, and that is no change.
  for (const auto& [path, digest] : trusted) {
    if (!now.contains(path)) now[path] = digest_of_file(folder / path);
  }
  const auto changed = differences(trusted, now);
  if (changed.empty()) return;
  throw TrustLapsed{
      fmt::format("{} changed since {} was trusted. Read {}, then run tenter trust again.",
                  fmt::join(changed, ", "), folder.string(), changed.size() == 1 ? "it" : "them")};
}

/// Each folder is trusted by itself, so that its trust holds wherever below it one starts.
Files read_project_files(const SettingsSources& sources, const Workspace& workspace) {
  Files all;
  for (const fs::path& folder : folders_for(sources, workspace)) {
    Files files = read_files_in(folder);
    const auto record = record_for(sources, folder);
    const auto trusted = record ? record->load() : std::nullopt;
    if (trusted) require_unchanged(*trusted, offer_of(files, folder).files, folder);
    for (SettingsFile& file : files) {
      file.trusted = trusted || sources.trust_workspace;
      if (file.dialect == Dialect::tenter || sources.scope != SettingsScope::own_files)
        all.push_back(std::move(file));
    }
  }
  return all;
}

Files read_files(const SettingsSources& sources, const Workspace& workspace) {
  Files files = read_project_files(sources, workspace);
  if (const fs::path own = user_file(); !own.empty() && is_present(own))
    files.insert(files.begin(), read_trusted(own, Dialect::tenter));
  if (sources.scope == SettingsScope::restrictions) {
    for (SettingsFile& file : files) {
      file.trusted = false;
      file.can_be_trusted = false;
    }
  }
  const auto add_named = [&](const fs::path& path, Dialect dialect) {
    // Named and found is one file, and naming it trusts it.
    SettingsFile named = read_trusted(path, dialect);
    std::erase_if(files, [&](const SettingsFile& found) {
      if (!are_same(found.path, path)) return false;
      named.folder = found.folder;
      return true;
    });
    files.push_back(std::move(named));
  };
  for (const fs::path& path : sources.claude_files) add_named(path, Dialect::claude);
  for (const fs::path& path : sources.files) add_named(path, Dialect::tenter);
  return files;
}

void choose_mode(std::optional<PermissionMode> given, Settings& settings) {
  if (given) settings.permission_mode = *given;
  if (settings.permission_mode != PermissionMode::bypass || settings.bypass_forbidden_by.empty())
    return;
  const std::string objection = settings.bypass_forbidden_by + " forbids bypassPermissions";
  if (given) throw UsageError{objection + "; use another mode, such as acceptEdits"};
  settings.permission_mode = PermissionMode::standard;
  settings.warnings.push_back(objection + ", so the mode is default");
}

void add_given(const SettingsSources& sources, Settings& settings) {
  const auto append = [](auto& list, const auto& more) {
    list.insert(list.end(), more.begin(), more.end());
  };
  settings.rules.scoped.push_back({sources.rules.allow, sources.rules.ask, sources.rules.deny});
  append(settings.rules.scoped, sources.rules.scoped);
  append(settings.protect, sources.protect);
  settings.sandbox.hidden = sources.hidden;
  if (!sources.sandbox) return;
  const SandboxOptions from_files = std::exchange(settings.sandbox, *sources.sandbox);
  append(settings.sandbox.readable, from_files.readable);
  append(settings.sandbox.writable, from_files.writable);
  append(settings.sandbox.hidden, from_files.hidden);
  append(settings.sandbox.allowed_hosts, from_files.allowed_hosts);
  append(settings.sandbox.denied_hosts, from_files.denied_hosts);
}

/// With what one file says of another's entries.
Settings merge(const SettingsSources& sources, const Files& files) {
  Settings settings;
  const fs::path claudes = users_claude_file(sources);
  const auto is_claudes = [&](const SettingsFile& file) { return are_same(file.path, claudes); };
  if (!claudes.empty() && is_present(claudes) && std::ranges::none_of(files, is_claudes)) {
    SettingsFile file = read_trusted(claudes, Dialect::claude);
    file.trusted = sources.scope == SettingsScope::all;
    apply_users_claude_file(file, settings);
  }
  for (const SettingsFile& file : files) apply_settings_file(file, settings);

  for (ConfiguredHook& hook : settings.hooks) {
    const bool is_projects = !hook.spec.directory.empty();
    give_environment(hook, is_projects ? settings.hook_environment : settings.own_hook_environment);
  }
  std::erase_if(settings.servers, [&](const ConfiguredServer& server) {
    return server.source.ends_with("/.mcp.json") &&
           std::ranges::count(settings.disabled_servers, server.spec.name) > 0;
  });
  choose_mode(sources.permission_mode, settings);
  add_given(sources, settings);
  return settings;
}

}  // namespace

Settings load_settings(const SettingsSources& sources, const Workspace& workspace) {
  Settings settings = merge(sources, read_files(sources, workspace));
  find_scripts(workspace, settings);
  // `tenter hook` runs none, and has no time to spare.
  if (sources.scope != SettingsScope::own_files)
    warn_of_missing_scripts(workspace, sources.scope == SettingsScope::tenants, settings);
  for (const fs::path& file : settings_paths(sources, workspace)) {
    if (std::error_code missing; !is_other(file, missing)) settings.files.push_back(absolute(file));
  }
  if (const fs::path state = find_state_folder(sources.state_dir); !state.empty())
    settings.state_folder = absolute(state);
  if (!sources.launcher.empty() && !settings.servers.empty())
    settings.sandbox.readable.push_back(sources.launcher);
  if (sources.scope == SettingsScope::tenants) confine_for_hosting(settings);
  return settings;
}

std::optional<Settings> load_restrictions(const Workspace& workspace) {
  std::optional<Settings> settings;
  for (const auto& [name, dialect] : workspace_files) {
    if (dialect == Dialect::mcp) continue;
    if (auto text = read_tenants_file(workspace, name))
      apply_settings_file({.path = name,
                           .dialect = dialect,
                           .trusted = false,
                           .text = std::move(*text),
                           .is_tenants = true},
                          settings ? *settings : settings.emplace());
  }
  return settings;
}

void log_warnings(const Settings& settings) {
  for (const std::string& warning : settings.warnings) log_warning("{}", printable_line(warning));
}

FolderOffer read_folder_offer(const fs::path& folder) {
  FolderOffer offer = offer_of(read_files_in(folder), folder);
  warn_of_missing_scripts(Workspace{folder}, false, offer.settings);
  return offer;
}

std::vector<fs::path> settings_paths(const SettingsSources& sources, const Workspace& workspace) {
  std::vector<fs::path> paths{user_file(), users_claude_file(sources)};
  for (const fs::path& folder : folders_for(sources, workspace)) {
    for (const auto& [name, dialect] : workspace_files) paths.push_back(folder / name);
    if (const auto record = record_for(sources, folder)) paths.push_back(record->file());
  }
  paths.insert(paths.end(), sources.claude_files.begin(), sources.claude_files.end());
  paths.insert(paths.end(), sources.files.begin(), sources.files.end());
  std::erase(paths, fs::path{});
  return paths;
}

}  // namespace tenter
