#include "loop/server_tools.hpp"

#include <unordered_set>

#include <spdlog/spdlog.h>

#include "core/tool_definition.hpp"
#include "mcp/client.hpp"

namespace tenter {

using detail::McpClient;

ServerTools::ServerTools(ToolSet own, std::span<const McpServer> servers,
                         const PermissionGuard& guard)
    : own_{std::move(own)} {
  for (const McpServer& server : servers) {
    if (!guard.hides(server.prefix() + '*')) sources_.push_back({server});
  }
}

Task<std::optional<ToolSet>> ServerTools::refresh() {
  const auto executor = co_await asio::this_coro::executor;
  for (const Source& source : sources_) McpClient::of(source.server).wake(executor);
  bool has_changed = false;
  for (Source& source : sources_) {
    McpClient& client = McpClient::of(source.server);
    co_await client.settle();
    has_changed |= std::exchange(source.tools, client.catalogue()) != client.catalogue();
  }
  if (!has_changed) co_return std::nullopt;
  co_return all();
}

ToolSet ServerTools::all() const {
  std::vector<Tool> tools{own_.all().begin(), own_.all().end()};
  std::unordered_set<std::string_view> names;
  for (const Tool& tool : tools) names.insert(tool.name());
  for (const Source& source : sources_) {
    if (!source.tools) continue;
    for (const McpTool& listed : *source.tools) {
      if (names.insert(listed.tool.name()).second) {
        tools.push_back(listed.tool);
      } else {
        spdlog::warn("the second tool named {} is left out; rename its server", listed.tool.name());
      }
    }
  }
  return detail::ToolDefinition::set_of(std::move(tools));
}

}  // namespace tenter
