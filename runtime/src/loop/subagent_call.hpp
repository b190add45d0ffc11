#pragma once

#include <tenter/runtime/subagents.hpp>

#include "run/run_context.hpp"

namespace tenter {

/// Those that the call can start; null unless it is one of `spawn_agent`.
const std::vector<Subagent>* subagents_of(const RunContext& run, std::string_view tool);

/// Has `intent` start the child that `call` asks for. Otherwise gives the model the reason.
std::optional<std::string> plan_child(const RunContext& run, const Invocation& call,
                                      record::Intent& intent);

/// Runs the child of the open call at `index`, from wherever its records leave it. Gives nothing if
/// it waits. Must be awaited shielded.
Task<std::optional<CallResult>> await_child(RunContext& run, std::size_t index, Invocation call);

}  // namespace tenter
