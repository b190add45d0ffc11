#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include <tenter/runtime/session_host.hpp>

#include "server/tenant_servers.hpp"
#include "setup/agent.hpp"

namespace tenter::app {

/// Equips each run on a server: with the operator's model and policy, which all runs share, and
/// with its own workspace's tools, rules, skills and restrictions; and with its tenant's MCP
/// servers.
class HostedAgents {
 public:
  /// Blocks, and throws `UsageError`.
  HostedAgents(AgentChoice choice, const Workspace& root, const HostLimits& limits,
               HookObserver observer);

  Task<Equipment> equip(std::filesystem::path workspace);
  /// Follows the operator's settings, and closes stale connections. Runs that are under way keep
  /// the policy that they have.
  Task<> refresh();
  Task<> close();

  /// True once after each spell of runs.
  [[nodiscard]] bool has_just_gone_quiet();
  [[nodiscard]] const Policy& policy() const { return *policy_; }
  [[nodiscard]] const Snapshots& snapshots() const { return snapshots_; }

 private:
  AgentChoice choice_;
  /// Used off the loop, by `refresh` alone.
  LivePolicy files_;
  std::shared_ptr<const Policy> policy_;
  std::vector<std::shared_ptr<const Policy>> replaced_;
  std::unique_ptr<Model> model_;
  TenantServers servers_;
  Snapshots snapshots_;
  HookObserver observer_;
  bool has_equipped_ = false;
};

}  // namespace tenter::app
