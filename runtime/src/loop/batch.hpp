#pragma once

#include "run/run_context.hpp"

namespace tenter {

/// Settles the latest reply's open calls. Neighbours that only read overlap, as do those that start
/// subagents, and the others run in order. Some stay open if an approver defers. Must be awaited
/// shielded.
Task<> settle_open_calls(RunContext& run);

}  // namespace tenter
