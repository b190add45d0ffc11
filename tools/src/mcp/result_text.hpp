#pragma once

#include <tenter/tools/tool.hpp>

namespace tenter::mcp {

/// The result of `tools/call`, as text for a model. What cannot be text is named in its place.
ToolResult read_result(const json::object& result);

}  // namespace tenter::mcp
