#include "run/server_tools.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/tool_definition.hpp"
#include "log/log.hpp"
#include "mcp/client.hpp"
#include "mcp/resource_tools.hpp"
#include "permission/rule_book.hpp"
#include "text/portable_name.hpp"

namespace tenter {

using detail::McpClient;

const Tool* tool_called(const ToolSet& tools, std::string_view name) {
  if (const Tool* tool = tools.find(name)) return tool;
  const auto found = std::ranges::find_if(tools.all(), [&](const Tool& tool) {
    return has_short_form(tool.name()) && short_form(tool.name()) == name;
  });
  return found == tools.all().end() ? nullptr : &*found;
}

ServerTools::ServerTools(ToolSet own, std::span<const McpServer> servers,
                         const PermissionGuard& guard)
    : own_{std::move(own)}, guard_{guard} {
  const auto& book = detail::RuleBook::of(guard);
  for (const McpServer& server : servers) {
    const std::string every_tool = server.prefix() + '*';
    if (!book.denies_tool(every_tool) &&
        !book.denies_tool(short_form(every_tool, server.spec().name)))
      sources_.push_back({server});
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
    has_changed |=
        std::exchange(source.has_resources, client.has_resources()) != client.has_resources();
  }
  if (!has_changed) co_return std::nullopt;
  co_return all();
}

ToolSet ServerTools::all() const {
  std::vector<Tool> tools{own_.all().begin(), own_.all().end()};
  std::unordered_set<std::string> names;
  for (const Tool& tool : tools) names.insert(short_form(tool.name()));
  for (const Source& source : sources_) {
    if (!source.tools) continue;
    for (const McpTool& listed : *source.tools) {
      const std::string& name = listed.tool.name();
      // A rule that denies it by a short form holds too.
      if (has_short_form(name) && !guard_.hides(name) &&
          detail::RuleBook::of(guard_).denies_tool(
              short_form(name, source.server.spec().name, listed.name)))
        continue;
      if (names.insert(short_form(name)).second) {
        tools.push_back(listed.tool);
      } else {
        log_warning("the second tool named {} is left out; rename its server", name);
      }
    }
  }
  for (Tool& tool : resource_tools()) {
    if (!own_.find(tool.name())) tools.push_back(std::move(tool));
  }
  return detail::ToolDefinition::set_of(std::move(tools));
}

std::vector<Tool> ServerTools::resource_tools() const {
  std::vector<McpServer> servers;
  for (const Source& source : sources_) {
    if (source.has_resources) servers.push_back(source.server);
  }
  return servers.empty() ? std::vector<Tool>{} : mcp::resource_tools(servers);
}

}  // namespace tenter
