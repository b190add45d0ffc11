#pragma once

#include <string>

#include "interactive/sitting.hpp"

namespace tenter::app {

/// Carries out one line, which is a command or else a prompt, and gives its exit code.
int obey(Sitting& sitting, const std::string& line);

}  // namespace tenter::app
