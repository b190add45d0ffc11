#pragma once

#include "server/services/call.hpp"

namespace tenter::app {

/// `openapi.json` describes exactly these.
const Routes& routes();

}  // namespace tenter::app
