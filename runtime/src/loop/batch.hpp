#pragma once

#include "run/run_context.hpp"

namespace tenter {

/// Settles the latest reply's open calls. Neighbouring read-only ones overlap, and the others run
/// in order. Some stay open if an approver defers. Must be awaited shielded.
Task<> settle_open_calls(RunContext& run);

/// The record with which a run starts. A root's has the stamp of its policy.
inline record::RunStarted run_start(const RunContext& run, bool restarts) {
  record::RunStarted started{restarts};
  if (run.options.policy_stamp && !run.parent) started.policy = *run.options.policy_stamp;
  return started;
}

}  // namespace tenter
