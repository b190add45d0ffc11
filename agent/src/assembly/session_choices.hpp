#pragma once

#include <tenter/agent/agent.hpp>

// What a session keeps of a person's choices, so that they need not be made again.
namespace tenter {

/// Keeps the name and the URL of the model, before a run. Nothing is kept for the settings' own
/// model, so a session follows those.
void remember_model(AgentState& state, const Agent& agent);

/// Puts the session's model into `options`, unless they or `TENTER_MODEL` name one.
void recall_model(AgentState& state, AgentOptions& options);

/// What "always" has allowed.
const std::vector<std::string>& granted_rules_of(AgentState& state);

}  // namespace tenter
