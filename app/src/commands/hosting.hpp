#pragma once

#include <string>
#include <vector>

#include <tenter/host/session_host.hpp>

#include "flags/agent_flags.hpp"
#include "server/http/options.hpp"

namespace tenter::app {

struct ServeRequest {
  AgentFlags agent;
  ListenOptions listen;
  std::string workspace_root;
  std::string keys;
  std::string database;
  int lease_seconds = static_cast<int>(PostgresOptions{}.lease / std::chrono::seconds{1});
  std::vector<std::string> allowed_hosts;
  HostLimits limits;
  FileLimits file_limits;
  /// 0: not given.
  int loops = 0;
  int token_window_seconds = static_cast<int>(limits.token_window.count());
  int approval_seconds = static_cast<int>(limits.approval_lifetime / std::chrono::seconds{1});
  /// 0: sessions never expire.
  int session_seconds = 0;
  bool removes_expired_workspaces = false;
  int drain_seconds = 25;
  int hang_seconds = 60;
  int heartbeat_seconds = 10;
};

struct CreateKeyRequest {
  std::string file;
  std::string tenant;
  std::string name;
  std::vector<std::string> roles;
};

struct ListKeysRequest {
  std::string file;
};

struct RevokeKeyRequest {
  std::string file;
  std::string tenant;
  std::string name;
};

int serve_command(const ServeRequest& request);
int keys_create_command(const CreateKeyRequest& request);
int keys_list_command(const ListKeysRequest& request);
int keys_revoke_command(const RevokeKeyRequest& request);

}  // namespace tenter::app
