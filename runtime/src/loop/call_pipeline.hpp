#pragma once

#include "loop/run_context.hpp"

namespace tenter {

/// Takes the latest reply's unsettled calls down the one path of a call. Neighbouring read-only
/// calls overlap, and the others run in order. Returns false if some must wait for an approval.
/// Must be awaited shielded: after a cancellation it still gives every call its result.
Task<bool> settle_open_calls(const RunContext& run);

}  // namespace tenter
