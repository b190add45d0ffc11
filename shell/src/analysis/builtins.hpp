#pragma once

#include "programs/behaviour.hpp"

namespace tenter::shell {

/// Whether a command that starts with `words` makes its variables local, if it is in a function.
bool declares_locals(const Words& words);

/// Changes `scope` as `cd`, `export`, `read`, `set` and the like would.
void apply_builtin(const Command& command, Scope& scope, const IsFolder& is_folder);

}  // namespace tenter::shell
