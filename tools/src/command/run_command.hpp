#pragma once

#include <tenter/tools/standard_tools.hpp>

#include "core/tool_parts.hpp"

namespace tenter {

Tool run_command_tool(const Workspace& workspace, const StandardToolOptions& options);
Tool use_process_tool(const Sandbox& sandbox);

}  // namespace tenter
