#pragma once

#include <tenter/runtime/run_agent.hpp>

#include "session/session.hpp"

namespace tenter {

/// As `run_agent`, for a child session at this depth. Must be awaited shielded.
Task<RunResult> run_child(Session& child, Model& model, ToolSet tools, RunOptions options,
                          int depth);

}  // namespace tenter
