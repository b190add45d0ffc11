#pragma once

#include <vector>

#include <tenter/tools/mcp.hpp>

namespace tenter::mcp {

/// `list_mcp_resources` and `read_mcp_resource`, which reach these servers and no others.
std::vector<Tool> resource_tools(const std::vector<McpServer>& servers);

}  // namespace tenter::mcp
