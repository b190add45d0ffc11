#pragma once

#include "core/tool_parts.hpp"

namespace tenter {

Tool read_file_tool(const Workspace& workspace);
Tool write_file_tool(const Workspace& workspace);
Tool patch_file_tool(const Workspace& workspace);

}  // namespace tenter
