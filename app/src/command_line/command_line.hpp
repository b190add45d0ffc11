#pragma once

#include <vector>

#include <tenter/hooks/hook.hpp>

#include "command_line/parser.hpp"

namespace tenter::app {

/// The whole of the `tenter` command; gives its exit code. `extra_hooks` stand where the hooks from
/// settings do.
int run_program(int argc, char** argv, const std::vector<Hook>& extra_hooks = {});

std::vector<CommandHelp> help_of_commands();

}  // namespace tenter::app
