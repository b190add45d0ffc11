#pragma once

#include <string>

#include "interactive/interactive_session.hpp"

namespace tenter::app {

/// Carries out one line, which is a command or else a prompt, and gives its exit code.
int obey(InteractiveSession& session, const std::string& line);

}  // namespace tenter::app
