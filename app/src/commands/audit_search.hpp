#pragma once

#include <tenter/journal/audit.hpp>

#include "commands/history.hpp"

namespace tenter::app {

/// `tenter audit --all`. Gives the exit code.
int search_sessions(const AuditRequest& request, AuditFilter filter);

/// `tenter audit --reindex`. Gives the exit code.
int reindex_sessions(const AuditRequest& request, const AuditFilter& filter);

/// For when no call has matched: says on stderr if `--tool` may be mistyped.
void print_tool_hint(const std::string& matcher);

}  // namespace tenter::app
