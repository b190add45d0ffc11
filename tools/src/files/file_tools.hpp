#pragma once

#include "core/tool_parts.hpp"

namespace tenter {

Tool read_file_tool(const Workspace& workspace);
Tool write_file_tool(const Workspace& workspace);
Tool patch_file_tool(const Workspace& workspace);

/// `write_atomically`, but into the call's `ChangeStage` if it has one. Blocks.
bool write_for(const Invocation& call, const ResolvedPath& path, std::string_view content);

}  // namespace tenter
