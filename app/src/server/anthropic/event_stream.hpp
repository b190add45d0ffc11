#pragma once

#include "server/services/call.hpp"

namespace tenter::app::anthropic {

/// The session's events from now on, or after `Last-Event-ID`, as server-sent events.
Task<Response> stream_events(const Call& call);

}  // namespace tenter::app::anthropic
