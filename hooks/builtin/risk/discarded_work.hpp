#pragma once

#include <tenter/io/task.hpp>

#include "risk/risk_rule.hpp"

namespace tenter::risk {

/// Whether a git command that discards work, or deletes a branch, would find nothing of the user's
/// to lose. False wherever that cannot be told.
Task<bool> has_nothing_to_lose(const Invocation& call, const Command& command);

}  // namespace tenter::risk
