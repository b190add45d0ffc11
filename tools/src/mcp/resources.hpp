#pragma once

#include <functional>
#include <string_view>

#include "mcp/link.hpp"

namespace tenter::mcp {

/// Whether the server lists a resource or a template. Some SDKs declare resources for every server,
/// so that is not enough. It asks briefly, and takes a slow server to have some.
Task<bool> lists_resources(Link& link);

using Ask = std::function<Task<json::object>(std::string_view method, json::object params)>;

/// The server's resources and templates whose line holds `filter`, in any letter case, as one JSON
/// object a line. Throws like `Link::ask`.
Task<ToolResult> resource_listing(Ask ask, std::string server, std::string filter);

/// Gives the result of `resources/read` the `content` that a tool's would have.
void reshape_as_tool_result(json::object& result);

/// Whether a tool's result names a resource, which need not be listed.
bool links_to_resource(const json::object& result);

}  // namespace tenter::mcp
