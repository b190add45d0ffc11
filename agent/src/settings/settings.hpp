#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <tenter/agent/webhook.hpp>
#include <tenter/hooks/builtin/auto_format.hpp>
#include <tenter/hooks/builtin/protect_paths.hpp>
#include <tenter/hooks/builtin/risk_guard.hpp>
#include <tenter/hooks/external_hooks.hpp>
#include <tenter/llm/api_models.hpp>
#include <tenter/llm/price.hpp>
#include <tenter/runtime/context_manager.hpp>
#include <tenter/runtime/permission_guard.hpp>
#include <tenter/runtime/snapshots.hpp>
#include <tenter/tools/mcp.hpp>
#include <tenter/tools/workspace.hpp>

#include "trust/fingerprint.hpp"

namespace tenter {

/// What is taken from the files that are found. Those that are named always apply in full.
enum class SettingsScope {
  all,
  /// Only what restricts.
  restrictions,
  /// Tenter's own files, and not Claude Code's or `.mcp.json`.
  own_files,
  /// For a server: no workspace's files are read, and the sandbox is strict unless it is off.
  tenants,
};

/// Where settings come from, and what is given beside them. See `AgentOptions`.
struct SettingsSources {
  SettingsScope scope = SettingsScope::all;
  std::filesystem::path state_dir;
  std::vector<std::filesystem::path> files;
  std::vector<std::filesystem::path> claude_files;
  bool trust_workspace = false;
  std::optional<PermissionMode> permission_mode;
  PermissionRules rules;
  std::vector<ProtectedPath> protect;
  std::optional<SandboxOptions> sandbox;
  /// What commands must not see.
  std::vector<std::filesystem::path> hidden;
  /// What MCP servers are started through, and must therefore see.
  std::filesystem::path launcher;
};

struct ConfiguredHook {
  ExternalHookSpec spec;
  /// Its file and key.
  std::string source;
  /// The environment variables that its headers may send.
  std::vector<std::string> variables;
  /// With those variables still in them.
  std::vector<std::pair<std::string, std::string>> written_headers;
  bool names_failure_mode = false;
};

/// Stands in a `ConfiguredServer` for the folder that it is for.
inline constexpr std::string_view workspace_placeholder = "${workspaceFolder}";

struct ConfiguredServer {
  McpServerSpec spec;
  /// Its file.
  std::string source;
  /// Why it cannot be used; usually empty.
  std::string problem;
  /// The environment variables that its entry takes values from.
  std::vector<std::string> variables;
  /// Where it runs. Empty: in the workspace.
  std::filesystem::path folder;
};

/// A setting that does more than restrict, and so needs trust.
struct Grant {
  std::filesystem::path file;
  std::string key;
  std::string value;
};

/// All files and flags, merged.
struct Settings {
  std::string model;
  /// By the provider's name in `--model`.
  std::map<std::string, ModelOptions> providers;
  /// The others that a hosted session may choose.
  std::vector<std::string> models;
  /// By the model's name.
  std::map<std::string, Price> prices;
  std::vector<Webhook> webhooks;
  std::int64_t context_tokens = ContextManager{}.context_tokens;
  std::optional<std::string> system_prompt;
  std::vector<std::string> appended_prompts;
  std::filesystem::path audit_log;
  std::vector<ProtectedPath> protect;
  /// Those that are only tried out.
  std::vector<ProtectedPath> shadow_protect;
  /// A later file's come first, because the first match wins.
  std::vector<Formatter> formatters;
  bool default_formatters = false;
  std::vector<ConfiguredHook> hooks;
  std::map<std::string, std::string> hook_environment;
  /// For hooks that are not a project's: the same, without a project's variables that load code.
  std::map<std::string, std::string> own_hook_environment;
  /// Of those in `.mcp.json` files, by name.
  std::vector<std::string> disabled_servers;
  /// A later file's replace those of the same name.
  std::vector<ConfiguredServer> servers;
  /// 0 if snapshots are off.
  std::uint64_t snapshot_bytes = SnapshotOptions{}.max_bytes;
  PermissionMode permission_mode = PermissionMode::standard;
  /// The file and key that forbid `bypassPermissions`; usually empty.
  std::string bypass_forbidden_by;
  /// All are among its `scoped` ones.
  PermissionRules rules;
  bool risk_guard = true;
  bool risk_guard_is_shadow = false;
  RiskGuardOptions risk_options;
  bool redact_secrets = true;
  /// Its relative paths start at the workspace.
  SandboxOptions sandbox;
  std::vector<std::string> passed_variables;
  /// Every file that these settings came from or could have; and the state folder, if there is one.
  std::vector<std::filesystem::path> files;
  std::filesystem::path state_folder;

  /// The project's scripts that hooks, formatters and MCP servers run, as they were on loading, by
  /// their paths from the workspace.
  Fingerprint scripts;
  /// Those of Tenter's own files that set each top-level key.
  std::map<std::string, std::vector<std::string>> origins;
  std::vector<Grant> grants;
  std::vector<std::string> warnings;
};

/// A trusted workspace's settings or scripts are no longer what was trusted.
class TrustLapsed : public std::invalid_argument {
 public:
  using invalid_argument::invalid_argument;
};

/// Throws `UsageError`, which `TrustLapsed` is too. It logs nothing: see `log_warnings`.
Settings load_settings(const SettingsSources& sources, const Workspace& workspace);
void log_warnings(const Settings& settings);

/// What a tenant's workspace restricts, if it has settings. They are never trusted, and cannot be
/// links out of it. Throws `UsageError`.
std::optional<Settings> load_restrictions(const Workspace& workspace);

/// One folder's own files alone, as if they were trusted; and what that trust is bound to.
struct FolderOffer {
  Settings settings;
  Fingerprint files;
};
FolderOffer read_folder_offer(const std::filesystem::path& folder);

/// Every file that `load_settings` reads or looks for, scripts aside.
std::vector<std::filesystem::path> settings_paths(const SettingsSources& sources,
                                                  const Workspace& workspace);

}  // namespace tenter
