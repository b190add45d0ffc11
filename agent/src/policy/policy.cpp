#include "policy/policy.hpp"

#include <fmt/ranges.h>

#include <tenter/hooks/builtin/audit_log.hpp>
#include <tenter/hooks/builtin/redact_secrets.hpp>
#include <tenter/tools/standard_tools.hpp>

#include "input/usage_error.hpp"
#include "log/log.hpp"
#include "policy/server_setup.hpp"
#include "settings/folders.hpp"
#include "trust/script_watch.hpp"

namespace tenter {
namespace {

Hook open_audit_log(const std::filesystem::path& file) {
  try {
    return audit_log_hook(file);
  } catch (const std::system_error& error) {
    throw UsageError{std::string{error.what()} + "; check auditLog in the settings"};
  }
}

std::vector<Formatter> formatters_of(const Settings& settings) {
  std::vector<Formatter> formatters = settings.formatters;
  if (settings.default_formatters)
    std::ranges::move(default_formatters(), std::back_inserter(formatters));
  return formatters;
}

std::vector<std::string> secrets_of(const Settings& settings) {
  std::vector<std::string> secrets = secrets_in(settings);
  std::ranges::move(secrets_in(McpServerSpec{.env = settings.hook_environment}),
                    std::back_inserter(secrets));
  return secrets;
}

Sandbox sandbox_of(const Settings& settings, const Workspace& workspace, const Policy* earlier) {
  SandboxOptions options = settings.sandbox;
  for (auto* paths : {&options.readable, &options.writable}) {
    for (std::filesystem::path& path : *paths) path = workspace.root() / path;
  }
  options.read_only.insert(options.read_only.end(), settings.files.begin(), settings.files.end());
  // The usual folders too, which hold the sessions of runs that name no other.
  options.hidden.insert(options.hidden.end(), {settings.state_folder, find_state_folder({}),
                                               xdg_folder("XDG_STATE_HOME", ".local/state"),
                                               xdg_folder("XDG_CONFIG_HOME", ".config")});
  // Making the state folder readable, for its journal, shows neither the tokens nor the key.
  if (const auto& state = settings.state_folder; !state.empty())
    options.hidden.insert(options.hidden.end(), {state / "logins", signing_keys_in(state)});
  std::erase(options.hidden, std::filesystem::path{});
  return Sandbox{std::move(options), earlier ? earlier->sandbox() : Sandbox::none()};
}

}  // namespace

Hook protection_of(const Settings& settings) {
  ProtectionOptions options{.settings_files = settings.files};
  if (!claude_folder().empty()) options.settings_files.push_back(claude_folder() / "settings.json");
  return protect_paths_hook(settings.protect, std::move(options));
}

std::vector<Hook> guards_of(const Settings& settings) {
  std::vector guards{protection_of(settings)};
  if (settings.risk_guard && !settings.risk_guard_is_shadow)
    guards.push_back(risk_guard_hook(settings.risk_options));
  return guards;
}

Policy::Policy(Settings settings, const Workspace& workspace, const PolicyOptions& options,
               const Policy* earlier)
    : settings_{std::move(settings)},
      external_{{.directory = workspace.root(),
                 .transcripts = options.transcripts,
                 .max_processes = options.max_hook_processes,
                 .objection = watch_scripts(workspace.root(), settings_.scripts)}},
      guard_{settings_.permission_mode, options.approver, settings_.rules},
      sandbox_{sandbox_of(settings_, workspace, earlier)},
      more_tools_{options.tools} {
  for (const Hook& guard : guards_of(settings_)) {
    const std::string key = chain_.empty() ? "protect" : "riskGuard";
    for (const Hook& part : guard.parts()) chain_.push_back(builtin(part, key));
  }
  const auto add_shadow = [this](const Hook& guard, const std::string& key) {
    for (const Hook& part : guard.as_shadow().parts()) chain_.push_back(builtin(part, key));
  };
  if (!settings_.shadow_protect.empty())
    add_shadow(protect_paths_hook(settings_.shadow_protect), "protect");
  if (settings_.risk_guard && settings_.risk_guard_is_shadow)
    add_shadow(risk_guard_hook(settings_.risk_options), "riskGuard");
  if (const auto formatters = formatters_of(settings_); !formatters.empty()) {
    chain_.push_back(
        builtin(auto_format_hook(options.dry_run ? std::vector<Formatter>{} : formatters,
                                 {.sandbox = sandbox_}),
                "format"));
  }
  for (const ConfiguredHook& entry : settings_.hooks)
    chain_.push_back({external_.make_hook(entry.spec), entry.source, entry.spec});
  for (const Entry& entry : chain_) first_hooks_.register_hook(entry.hook);

  const std::size_t first_hooks = chain_.size();
  if (settings_.redact_secrets)
    chain_.push_back(
        builtin(redact_secrets_hook({.secrets = secrets_of(settings_)}), "redactSecrets"));
  if (!settings_.audit_log.empty())
    chain_.push_back(
        builtin(open_audit_log(options.dry_run ? "/dev/null" : settings_.audit_log), "auditLog"));
  last_hooks_ = chain_.size() - first_hooks;
  add_last_hooks();

  const auto objection = watch_scripts(workspace.root(), settings_.scripts);
  for (const ConfiguredServer& server : settings_.servers) {
    if (!server.problem.empty()) continue;
    const std::filesystem::path& folder = server.folder.empty() ? workspace.root() : server.folder;
    McpOptions in_folder = options_for(server.spec, settings_, folder);
    in_folder.objection = objection;
    servers_.emplace_back(placed_in(server.spec, folder), std::move(in_folder));
  }
}

Policy::Entry Policy::builtin(const Hook& hook, const std::string& key) const {
  const auto files = settings_.origins.find(key);
  return {hook,
          files == settings_.origins.end()
              ? "default"
              : fmt::format("{}: {}", fmt::join(files->second, ", "), key),
          {},
          true};
}

void Policy::add_hook(const Hook& hook) {
  first_hooks_.register_hook(hook);
  for (const Hook& part : hook.parts())
    chain_.insert(chain_.end() - static_cast<std::ptrdiff_t>(last_hooks_), {part, "program"});
  add_last_hooks();
}

void Policy::add_last_hooks() {
  hooks_ = first_hooks_;
  for (const Entry& entry : std::span{chain_}.last(last_hooks_)) hooks_.register_hook(entry.hook);
}

ToolSet Policy::tools_in(const Workspace& workspace) const {
  ToolSet tools = standard_tools(
      workspace, {.pass_environment = settings_.passed_variables, .sandbox = sandbox_});
  for (const Tool& tool : more_tools_) tools.add(tool);
  return tools;
}

std::vector<McpServer> Policy::allowed(std::vector<McpServer> servers) const {
  std::erase_if(servers,
                [&](const McpServer& server) { return guard_.hides(server.prefix() + '*'); });
  return servers;
}

Task<> Policy::close(Duration patience) const {
  co_await close_servers(servers_);
  if (!co_await hooks_.drain(patience))
    log_warning("some hooks were still at work long after the last run, and were cancelled");
  co_await external_.close(patience);
}

}  // namespace tenter
