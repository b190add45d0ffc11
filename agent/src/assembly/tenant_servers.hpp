#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <vector>

#include "policy/policy.hpp"

namespace tenter {

/// Each tenant's own instances of the operator's MCP servers.
class TenantServers {
 public:
  using Servers = std::vector<McpServer>;

  /// As in `TenantOptions`.
  explicit TenantServers(std::filesystem::path launcher) : launcher_{std::move(launcher)} {}

  /// Those of the tenant whose workspaces are in `folder`. They stay while the pointer is held.
  /// It is null if the policy has none.
  std::shared_ptr<const Servers> lease(const Policy& policy, const std::filesystem::path& folder);

  /// The policy has changed, so later leases are for new servers.
  void retire_all();
  /// Closes those that are retired or have long been idle, unless they are leased.
  Task<> sweep();
  Task<> close();

 private:
  struct Entry {
    std::shared_ptr<const Servers> servers;
    std::chrono::steady_clock::time_point last_used;
  };

  std::filesystem::path launcher_;
  std::map<std::filesystem::path, Entry> tenants_;
  std::vector<std::shared_ptr<const Servers>> retired_;
};

}  // namespace tenter
