#pragma once

#include <tenter/runtime/approval.hpp>

namespace tenter::app {

/// Asks on the terminal, one question at a time. Empty unless stdin and stderr are terminals.
/// In a session, what was typed ahead is meant for its next prompt, and never counts as an answer.
Approver terminal_approver(bool is_in_session);

}  // namespace tenter::app
