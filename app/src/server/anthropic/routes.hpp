#pragma once

#include "server/services/call.hpp"

// Anthropic's Managed Agents API, as a translation onto the host. What a session is doing comes
// from the host alone. Agents, environments, files and a session's description are `Documents`.

namespace tenter::app {

Routes anthropic_routes();

}  // namespace tenter::app
