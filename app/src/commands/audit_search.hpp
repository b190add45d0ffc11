#pragma once

#include <tenter/journal/audit.hpp>

#include "commands/history.hpp"

namespace tenter::app {

/// `tenter audit --all`. Gives the exit code.
int search_sessions(const AuditRequest& request, AuditFilter filter);

}  // namespace tenter::app
