#pragma once

#include "run/run_context.hpp"
#include "snapshots/step_snapshots.hpp"

namespace tenter {

/// Takes one call of the latest reply down the one path: validation, `before_tool`, permission,
/// the intent, the tool, `after_tool`, the result. Returns false if its approver deferred.
/// Must be awaited shielded: a cancelled call still gets its result.
Task<bool> settle_call(RunContext& run, StepSnapshots& snapshots, std::size_t index);

}  // namespace tenter
