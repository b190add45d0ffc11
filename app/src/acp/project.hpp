#pragma once

#include <memory>

#include "setup/agent.hpp"

namespace tenter::app {

/// What an editor's sessions in one folder share.
class Project {
 public:
  /// Blocks, and throws `UsageError`.
  Project(const AgentChoice& choice, const Workspace& workspace) : agent_{choice, workspace} {}

  /// `agent` may be used, and stays as it is, while the result lives.
  Task<std::shared_ptr<const void>> hold_settings();
  /// The same, but first reads the settings again, unless they are held.
  Task<std::shared_ptr<const void>> begin_run();
  /// The same server for every session that names it, while one holds it. Throws
  /// `std::invalid_argument`.
  std::shared_ptr<const McpServer> server_for(const McpServerSpec& spec);
  [[nodiscard]] Task<> close() const { return agent_.policy().close(); }

  [[nodiscard]] const Agent& agent() const { return agent_; }

 private:
  Agent agent_;
  std::vector<std::weak_ptr<const McpServer>> editors_servers_;
  std::shared_ptr<const void> holds_ = std::make_shared<bool>();
  bool is_refreshing_ = false;
};

}  // namespace tenter::app
