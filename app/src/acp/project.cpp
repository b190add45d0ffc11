#include "acp/project.hpp"

#include "assembly/assembly.hpp"
#include "policy/server_setup.hpp"

namespace tenter::app {

std::shared_ptr<const McpServer> Project::server_for(const McpServerSpec& spec) {
  std::erase_if(editors_servers_, [](const auto& known) { return known.expired(); });
  for (const auto& known : editors_servers_) {
    if (known.lock()->spec() == spec) return known.lock();
  }
  auto server = std::make_shared<const McpServer>(
      spec, options_for(spec, policy_of(agent).settings(), agent.workspace().root()));
  editors_servers_.emplace_back(server);
  return server;
}

}  // namespace tenter::app
