#pragma once

#include "server/services/call.hpp"

namespace tenter::app {

Routes anthropic_routes();

}  // namespace tenter::app
