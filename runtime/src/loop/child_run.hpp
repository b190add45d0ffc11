#pragma once

#include <tenter/runtime/run_agent.hpp>

#include "run/run_context.hpp"

namespace tenter {

/// As `run_agent`, for a child session. Must be awaited shielded.
Task<RunResult> run_child(Session& child, Model& model, ToolSet tools, RunOptions options,
                          const RunContext& parent);

}  // namespace tenter
