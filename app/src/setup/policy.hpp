#pragma once

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/runtime/run_agent.hpp>

#include "settings/settings.hpp"

namespace tenter::app {

struct PolicyOptions {
  /// Empty: a temporary folder.
  std::filesystem::path transcripts;
  std::vector<Hook> extra_hooks;
  Approver approver;
  /// No tool will really run, so the built-in hooks must leave no trace.
  bool rehearsal = false;
  std::size_t max_hook_processes = ExternalHookOptions{}.max_processes;
};

/// The `protect_paths` hook.
Hook protection_of(const Settings& settings);

/// The hooks, the guard and the tools that settings stand for.
class Policy {
 public:
  struct Link {
    Hook hook;
    /// The files that set it.
    std::string source;
    /// Absent for a built-in hook.
    std::optional<ExternalHookSpec> external;
  };

  /// Throws `UsageError` if the audit log cannot be opened, or a sandbox that must run cannot.
  Policy(Settings settings, const Workspace& workspace, const PolicyOptions& options);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  /// In the order of registration.
  [[nodiscard]] const std::vector<Link>& chain() const { return chain_; }
  [[nodiscard]] const HookManager& hooks() const { return hooks_; }
  [[nodiscard]] const PermissionGuard& guard() const { return guard_; }
  [[nodiscard]] const ToolSet& tools() const { return tools_; }
  /// The same for another workspace.
  [[nodiscard]] ToolSet tools_in(const Workspace& workspace) const;
  [[nodiscard]] const Sandbox& sandbox() const { return sandbox_; }
  /// The usable ones of the settings.
  [[nodiscard]] const std::vector<McpServer>& servers() const { return servers_; }
  /// Without those whose tools a rule denies as a whole, which must not be started.
  [[nodiscard]] std::vector<McpServer> allowed(std::vector<McpServer> servers) const;
  /// They point into this object.
  [[nodiscard]] RunOptions run_options() const {
    return {.permission_guard = &guard_, .hook_manager = &hooks_, .mcp_servers = servers_};
  }

  /// Ends the workers and the MCP servers, and what else the hooks have left running.
  [[nodiscard]] Task<> close() const;

 private:
  void add_builtin(const Hook& hook, const std::string& key);

  Settings settings_;
  ExternalHooks external_;
  std::vector<Link> chain_;
  HookManager hooks_;
  PermissionGuard guard_;
  Sandbox sandbox_;
  ToolSet tools_;
  std::vector<McpServer> servers_;
};

}  // namespace tenter::app
