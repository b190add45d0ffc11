#pragma once

#include <memory>
#include <vector>

#include <tenter/runtime/permission_guard.hpp>
#include <tenter/tools/mcp.hpp>

namespace tenter {

/// The tool that a model means: by its name, or by the short form that models get. May be null.
const Tool* tool_called(const ToolSet& tools, std::string_view name);

/// Keeps one run's tools in step with its MCP servers.
class ServerTools {
 public:
  /// A server that `guard` denies as a whole is never started. `guard` outlives this.
  ServerTools(ToolSet own, std::span<const McpServer> servers, const PermissionGuard& guard);

  /// Gives the run's own tools and the servers', if those have changed. Must be awaited shielded.
  Task<std::optional<ToolSet>> refresh();

 private:
  struct Source {
    McpServer server;
    std::shared_ptr<const std::vector<McpTool>> tools;
    bool has_resources = false;
  };

  [[nodiscard]] ToolSet all() const;
  [[nodiscard]] std::vector<Tool> resource_tools() const;

  ToolSet own_;
  const PermissionGuard& guard_;
  std::vector<Source> sources_;
};

}  // namespace tenter
