#pragma once

#include <tenter/agent/agent.hpp>

// What a session keeps of a person's choices, so that they need not be made again.
namespace tenter {

/// Keeps the model, its server, the permission mode and the named settings files, before a run. A
/// session on the settings' own model or mode follows those. Blocks.
void remember_choices(AgentState& state, const Agent& agent);

/// `Agent::from_settings` for a stored session, with its choices where `options` make none. Throws
/// `UsageError` rather than move the session to another server unasked, or drop a settings file.
Agent agent_to_resume(AgentState& state, AgentOptions options);

/// What "always" has allowed.
const std::vector<std::string>& granted_rules_of(AgentState& state);

}  // namespace tenter
