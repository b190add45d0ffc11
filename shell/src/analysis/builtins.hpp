#pragma once

#include "programs/behaviour.hpp"

namespace tenter::shell {

/// Changes `scope` as `cd`, `export`, `read`, `set` and the like would.
void apply_builtin(const Command& command, Scope& scope, const IsFolder& is_folder);

}  // namespace tenter::shell
