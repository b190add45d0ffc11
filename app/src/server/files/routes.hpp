#pragma once

#include "server/services/call.hpp"

namespace tenter::app {

Routes file_routes();

}  // namespace tenter::app
