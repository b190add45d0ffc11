#pragma once

#include <tenter/shell/analysis.hpp>

namespace tenter::shell {

/// Whether the program, with these options, changes nothing, runs nothing, and reads only the files
/// that the analysis lists for it.
bool is_read_only(const Command& command);

}  // namespace tenter::shell
