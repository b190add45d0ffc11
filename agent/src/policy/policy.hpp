#pragma once

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/runtime/run_agent.hpp>

#include "settings/settings.hpp"

namespace tenter {

struct PolicyOptions {
  /// Empty: a temporary folder.
  std::filesystem::path transcripts;
  /// Beside the standard ones.
  std::vector<Tool> tools;
  Approver approver;
  /// No tool will really run, so the built-in hooks must leave no trace.
  bool dry_run = false;
  std::size_t max_hook_processes = ExternalHookOptions{}.max_processes;
};

/// The `protect_paths` hook.
Hook protection_of(const Settings& settings);
/// That, and `risk_guard` unless it is off.
std::vector<Hook> guards_of(const Settings& settings);

/// The hooks, the guard and the tools that settings stand for.
class Policy {
 public:
  struct Entry {
    Hook hook;
    /// The files that set it.
    std::string source;
    /// Absent for a hook in C++.
    std::optional<ExternalHookSpec> external;
    bool is_builtin = false;
  };

  /// Throws `UsageError` if the audit log cannot be opened, or a sandbox that must run cannot.
  /// `earlier` is the one that it replaces, or null.
  Policy(Settings settings, const Workspace& workspace, const PolicyOptions& options,
         const Policy* earlier);

  /// After the settings' hooks, and before those that must see the final result.
  void add_hook(const Hook& hook);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  /// Commands bypass the sandbox's proxy, so no rule for a host can hold.
  [[nodiscard]] bool has_open_network() const {
    return settings_.sandbox.mode == SandboxMode::off || settings_.sandbox.network.value_or(false);
  }
  /// In the order of registration.
  [[nodiscard]] const std::vector<Entry>& chain() const { return chain_; }
  [[nodiscard]] const HookManager& hooks() const { return hooks_; }
  [[nodiscard]] const PermissionGuard& guard() const { return guard_; }
  [[nodiscard]] ToolSet tools_in(const Workspace& workspace) const;
  [[nodiscard]] const Sandbox& sandbox() const { return sandbox_; }
  /// The usable ones of the settings.
  [[nodiscard]] const std::vector<McpServer>& servers() const { return servers_; }
  /// Without those whose tools a rule denies as a whole, which must not be started.
  [[nodiscard]] std::vector<McpServer> allowed(std::vector<McpServer> servers) const;

  /// Ends the workers and the MCP servers, and what else the hooks have left running, such as
  /// the sending of the last audit records. That gets `patience` to finish first.
  [[nodiscard]] Task<> close(Duration patience = std::chrono::seconds{10}) const;

 private:
  [[nodiscard]] Entry builtin(const Hook& hook, const std::string& key) const;
  void add_last_hooks();

  Settings settings_;
  ExternalHooks external_;
  std::vector<Entry> chain_;
  /// How many at its end stay there, and the manager without them.
  std::size_t last_hooks_ = 0;
  HookManager first_hooks_;
  HookManager hooks_;
  PermissionGuard guard_;
  Sandbox sandbox_;
  std::vector<Tool> more_tools_;
  std::vector<McpServer> servers_;
};

}  // namespace tenter
