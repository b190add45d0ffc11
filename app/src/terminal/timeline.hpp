#pragma once

#include <tenter/journal/journal.hpp>

namespace tenter::app {

/// Prints a session for a person, on stdout. `full` shows whole arguments and results.
void print_timeline(const SessionSummary& session, const AuditTrail& trail, bool full);

/// Prints calls of any sessions, each under its session's name. Unless `full` is set, of the hooks
/// that changed nothing it shows only `hook`.
void print_found_calls(const std::vector<FoundCall>& calls, bool full, const std::string& hook);

}  // namespace tenter::app
