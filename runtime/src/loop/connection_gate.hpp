#pragma once

#include "core/command_context.hpp"
#include "run/run_context.hpp"

namespace tenter {

/// Decides a call's connections as a call is decided: by `before_connect` hooks, deny rules, allow
/// rules, the mode, and then a person. It keeps the run's policy, and so can outlast the run.
std::shared_ptr<ConnectionGate> connection_gate_for(const RunContext& run, Invocation call);

}  // namespace tenter
