#pragma once

#include "commands/run.hpp"

namespace tenter::app {

/// `tenter` with no command.
int interactive_command(const SessionRequest& request);

}  // namespace tenter::app
