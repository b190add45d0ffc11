#pragma once

#include <set>
#include <string>

#include "interactive/interactive_session.hpp"

namespace tenter::app {

/// With their slashes.
std::set<std::string> built_in_commands();

/// Carries out one line, which is a command, a shell command or else a prompt, and gives its exit
/// code.
int run_line(InteractiveSession& session, const std::string& line);

}  // namespace tenter::app
