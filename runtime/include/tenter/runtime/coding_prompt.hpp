#pragma once

#include <string>

#include <tenter/tools/workspace.hpp>

namespace tenter {

/// The command's system prompt, for work in `workspace` with the standard tools.
std::string coding_prompt(const Workspace& workspace);

}  // namespace tenter
