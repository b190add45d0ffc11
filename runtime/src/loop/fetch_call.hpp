#pragma once

#include "run/run_context.hpp"

namespace tenter {

inline bool only_fetches(const Invocation& call) {
  return !call.effects().urls.empty() && !call.effects().may_write();
}

/// Runs a call that `only_fetches`, with a gate for its connections. Such calls overlap, so each
/// puts its own questions. `decider` and `decided_by` have let the call run. Must be awaited
/// shielded.
Task<ToolResult> execute_fetch(RunContext& run, std::size_t index, Invocation call, Decider decider,
                               std::string decided_by);

}  // namespace tenter
