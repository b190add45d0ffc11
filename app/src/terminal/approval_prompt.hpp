#pragma once

#include <tenter/runtime/approval.hpp>

namespace tenter::app {

/// Asks on the terminal, one question at a time. Empty unless stdin and stderr are terminals.
Approver terminal_approver();

}  // namespace tenter::app
