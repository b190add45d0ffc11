#pragma once

#include "core/command_context.hpp"
#include "run/run_context.hpp"

namespace tenter {

/// What sets the connections of a call that only fetches apart from a command's.
struct Fetch {
  std::shared_ptr<LiveQuestions> questions;
  /// The person or hook that has seen its URL and allowed the call; or nothing.
  std::string allowed_by;
};

/// They are made on first use.
SessionResources::HostQuestions& host_questions_of(SessionResources& session);

/// Decides a call's connections as a call is decided: by `before_connect` hooks, deny rules, allow
/// rules, the mode, and then a person. It keeps the run's policy, and so can outlast the run.
std::shared_ptr<ConnectionGate> connection_gate_for(const RunContext& run, Invocation call,
                                                    std::optional<Fetch> fetch = {});

/// What that gate's policy says, short of a person's answers and of what the host resolves to. It
/// records nothing. Must be awaited shielded.
Task<Ruling> rule_on_connection(const RunContext& run, Invocation call, std::optional<Fetch> fetch,
                                ConnectionRequest request, const HookObserver& observer);

}  // namespace tenter
