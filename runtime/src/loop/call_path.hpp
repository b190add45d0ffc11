#pragma once

#include "changes/step_changes.hpp"
#include "run/run_context.hpp"

namespace tenter {

/// Takes one call of the latest reply down the one path: validation, `before_tool`, permission,
/// the intent, the tool, `before_apply`, `after_tool`, the result. Returns false if it waits for
/// an approval or a client. Must be awaited shielded: a cancelled call still gets its result.
Task<bool> settle_call(RunContext& run, StepChanges& step, std::size_t index);

}  // namespace tenter
