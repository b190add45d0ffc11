#pragma once

#include "run/run_context.hpp"

namespace tenter {

/// Settles the latest reply's open calls. Neighbouring read-only ones overlap, and the others run
/// in order. Some stay open if an approver defers. Must be awaited shielded.
Task<> settle_open_calls(RunContext& run);

}  // namespace tenter
