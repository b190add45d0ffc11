#pragma once

#include "runs/dispatcher.hpp"

namespace tenter {

/// Removes the sessions that are past `HostLimits::session_lifetime`, for as long as the dispatcher
/// is open. Any number of nodes may do so at a time. Await it shielded, and cancel it to end it.
Task<> expire_sessions(HostContext& context, Dispatcher& dispatcher);

}  // namespace tenter
