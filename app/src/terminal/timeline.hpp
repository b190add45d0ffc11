#pragma once

#include <tenter/journal/journal.hpp>

namespace tenter::app {

/// Prints a session for a person, on stdout. `full` shows whole arguments and results.
void print_timeline(const SessionSummary& session, const AuditTrail& trail, bool full);

}  // namespace tenter::app
