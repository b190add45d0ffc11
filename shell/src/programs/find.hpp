#pragma once

#include "programs/behaviour.hpp"

namespace tenter::shell {

/// Patterns for the paths that `find` or `fd` would come up with.
Words found_by(const Command& command);

void follow_find(const Command& command, Behaviour& behaviour);

}  // namespace tenter::shell
