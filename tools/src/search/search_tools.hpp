#pragma once

#include <tenter/tools/sandbox.hpp>

#include "core/tool_parts.hpp"

namespace tenter {

Tool search_tool(const Workspace& workspace, const Sandbox& sandbox);
Tool list_files_tool(const Workspace& workspace, const Sandbox& sandbox);

}  // namespace tenter
