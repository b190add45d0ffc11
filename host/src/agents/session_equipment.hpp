#pragma once

#include <tenter/agent/equipment.hpp>
#include <tenter/host/session_agent.hpp>

// These functions block, and throw `std::invalid_argument`.

namespace tenter {

/// The operator's equipment, as the session's agent has it. Where the operator has become stricter
/// since the session was created, the operator wins.
Equipment equipped_as(const SessionAgent& agent, Equipment equipment);

/// For a new session: refuses what is too large, makes no sense, or asks for more than the operator
/// gives.
void check_agent(const SessionAgent& agent, const Equipment& equipment);

}  // namespace tenter
