#pragma once

#include <tenter/tools/tool.hpp>

namespace tenter::mcp {

/// The result of `tools/call`, as text and images for a model. Anything else is named in its place.
ToolResult read_result(const json::object& result);

/// Whether reading it is work for another thread.
bool has_images(const json::object& result);

}  // namespace tenter::mcp
