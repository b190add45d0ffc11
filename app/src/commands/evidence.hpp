#pragma once

#include <tenter/journal/evidence.hpp>

#include "commands/history.hpp"

// The forms of `tenter audit` that make or check evidence.

namespace tenter::app {

/// Gives the exit code; or nothing if the request is for a trail. Throws `UsageError`.
std::optional<int> evidence_command(const AuditRequest& request, const AuditFilter& filter);

/// Prints a trail in the form that the request asks for.
void print_trail(const AuditRequest& request, const AuditFilter& filter,
                 const SessionSummary& session, AuditTrail trail);

}  // namespace tenter::app
