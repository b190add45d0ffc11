#pragma once

#include <string_view>

#include "interactive/interactive_session.hpp"
#include "terminal/line_reader.hpp"

namespace tenter::app {

/// What the last word of `line` could become: a command, a skill, a mode or a path. Blocks.
Completions complete(const InteractiveSession& session, std::string_view line);

}  // namespace tenter::app
