#pragma once

#include "server/services/call.hpp"

namespace tenter::app::anthropic {

Routes agent_routes();
Routes environment_routes();
Routes session_routes();
Routes event_routes();
Routes resource_routes();
Routes file_routes();

}  // namespace tenter::app::anthropic
