#pragma once

#include <set>

#include "server/anthropic/protocol.hpp"

// An agent as this API spells it, and what it means to the host.

namespace tenter::app::anthropic {

/// Takes `model`, `system` and `tools` from `body` into `agent`, with their defaults filled in, and
/// refuses what else would change how the agent works.
void patch_definition(json::object& agent, const Field& body, const Agent& offer);

/// With the model that would really answer, in place of a Claude model that is not on offer.
json::object shown_agent(json::object agent, const Agent& offer);

/// Throws 400 if its model is no longer on offer.
SessionAgent session_agent_of(const json::object& agent, const Agent& offer);

std::set<std::string, std::less<>> custom_tools_of(const json::object& agent);

/// A standard tool's name and arguments, as the agent toolset has them.
std::string_view toolset_name(std::string_view tool);
json::object toolset_input(std::string_view tool, json::object args);

}  // namespace tenter::app::anthropic
