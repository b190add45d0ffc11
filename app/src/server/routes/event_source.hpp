#pragma once

#include <functional>

#include <tenter/host/session_host.hpp>

#include "server/http/message.hpp"

namespace tenter::app {

/// `events` as server-sent events, with a comment after each `heartbeat` of silence. It ends once
/// `is_allowed` says no.
Response event_source(EventStream events, Duration heartbeat, std::function<bool()> is_allowed);

}  // namespace tenter::app
