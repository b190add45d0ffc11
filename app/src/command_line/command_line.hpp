#pragma once

#include <vector>

#include "command_line/parser.hpp"

namespace tenter::app {

std::vector<CommandHelp> help_of_commands();

}  // namespace tenter::app
