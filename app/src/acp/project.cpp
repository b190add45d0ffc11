#include "acp/project.hpp"

#include "async/scope_exit.hpp"
#include "setup/server_setup.hpp"

namespace tenter::app {

Task<std::shared_ptr<const void>> Project::begin_run() {
  if (!is_refreshing_ && holds_.use_count() == 1) {
    is_refreshing_ = true;
    const ScopeExit refreshing{[this] { is_refreshing_ = false; }};
    if (const auto replaced = co_await off_loop([this] { return agent_.refresh(); }))
      co_await replaced->close();
  }
  co_return co_await hold_settings();
}

Task<std::shared_ptr<const void>> Project::hold_settings() {
  while (is_refreshing_) co_await sleep_for(std::chrono::milliseconds{5});
  co_return holds_;
}

std::shared_ptr<const McpServer> Project::server_for(const McpServerSpec& spec) {
  std::erase_if(editors_servers_, [](const auto& known) { return known.expired(); });
  for (const auto& known : editors_servers_) {
    if (known.lock()->spec() == spec) return known.lock();
  }
  auto server = std::make_shared<const McpServer>(
      spec, options_for(spec, agent_.policy().settings(), agent_.workspace().root()));
  editors_servers_.emplace_back(server);
  return server;
}

}  // namespace tenter::app
