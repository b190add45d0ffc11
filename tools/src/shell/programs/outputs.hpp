#pragma once

#include "shell/analysis.hpp"

namespace tenter::shell {

/// What the command would print, as far as that is certain or has a known form. `root` is the
/// workspace.
std::string output_of(const Command& command, std::string_view root);

}  // namespace tenter::shell
