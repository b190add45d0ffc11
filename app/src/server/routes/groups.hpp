#pragma once

#include "server/services/call.hpp"

namespace tenter::app {

/// Creating and finding sessions.
Routes session_routes();
/// Messages, events, cancelling, and the results of client tools.
Routes run_routes();
/// The audit, the diff and undo.
Routes history_routes();
/// Public keys, checkpoints, verification and exports.
Routes evidence_routes();
Routes approval_routes();
/// The usage, and the models to choose from.
Routes tenant_routes();
/// What the server says of itself, and the console.
Routes node_routes();

}  // namespace tenter::app
