#pragma once

#include <memory>
#include <vector>

#include <tenter/agent/agent.hpp>

namespace tenter::app {

/// What an editor's sessions in one folder share.
class Project {
 public:
  /// Blocks, and throws `UsageError`.
  explicit Project(AgentOptions options) : agent{Agent::from_settings(std::move(options))} {}

  /// The same server for every session that names it, while one holds it. Throws
  /// `std::invalid_argument`.
  std::shared_ptr<const McpServer> server_for(const McpServerSpec& spec);

  Agent agent;

 private:
  std::vector<std::weak_ptr<const McpServer>> editors_servers_;
};

}  // namespace tenter::app
