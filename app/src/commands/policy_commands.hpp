#pragma once

#include <string>
#include <vector>

#include "flags/agent_flags.hpp"

// The commands for those who write hooks and settings. Each gives its exit code.
namespace tenter::app {

struct TrustRequest {
  SettingsFlags settings;
  bool revoke = false;
};

struct CheckRequest {
  SettingsFlags settings;
  /// Where the calls come from. With none of these three, from stdin.
  std::vector<std::string> files;
  std::string session;
  bool all = false;
  /// Shadow hooks decide.
  bool shadow = false;
  // For stored calls.
  std::string database;
  std::string since;
  bool only_changed = false;
  bool json = false;
};

struct HookRequest {
  SettingsFlags settings;
  /// Deny where the guards would ask.
  bool deny = false;
};

struct HooksListRequest {
  SettingsFlags settings;
  bool json = false;
};

struct McpListRequest {
  SettingsFlags settings;
  bool json = false;
};

struct McpLogoutRequest {
  SettingsFlags settings;
  std::string name;
  /// For a server that no settings name.
  std::string url;
  /// Empty: the login is the user's own.
  std::string tenant_folder;
};

struct McpLoginRequest : McpLogoutRequest {
  std::vector<std::string> scopes;
  bool no_browser = false;
};

struct HooksBenchRequest {
  SettingsFlags settings;
  /// Empty: sample calls.
  std::string session;
  /// As in `BenchOptions`.
  std::size_t calls = 0;
  std::size_t concurrency = 1;
  bool no_session_hooks = false;
  /// Numbers that may have a fraction, and files. Empty: not given.
  std::string rate;
  std::string budget_ms;
  std::string save;
  std::string compare;
  std::string html;
  std::string trace;
  bool json = false;
};

struct HooksReportRequest {
  /// Only a `workspace` that is given limits the sessions.
  SettingsFlags settings;
  std::string database;
  std::string since;
  bool json = false;
};

int trust_command(const TrustRequest& request);
int check_command(const CheckRequest& request);
/// The part of that for `--all` and `--session`.
int check_stored_calls(const CheckRequest& request);
int hook_command(const HookRequest& request);
int hooks_list_command(const HooksListRequest& request);
int hooks_bench_command(const HooksBenchRequest& request);
int hooks_report_command(const HooksReportRequest& request);
int mcp_list_command(const McpListRequest& request);
int mcp_login_command(const McpLoginRequest& request);
int mcp_logout_command(const McpLogoutRequest& request);

}  // namespace tenter::app
