#pragma once

#include "programs/behaviour.hpp"

namespace tenter::shell {

/// Takes git's own options, such as `-C`, out of `args`, and applies them.
void skip_git_options(Command& command);

void follow_git(const Command& command, const IsFolder& is_folder, Behaviour& behaviour);

}  // namespace tenter::shell
