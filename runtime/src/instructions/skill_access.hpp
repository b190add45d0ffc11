#pragma once

#include <tenter/runtime/run_agent.hpp>

namespace tenter {

class Session;

/// With `read_file`, `list_files` and `search` reaching the folder of each skill that the session's
/// model has been given, even outside the workspace.
ToolSet with_skill_access(ToolSet tools, const Session& session, const RunOptions& options);

}  // namespace tenter
