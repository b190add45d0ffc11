#pragma once

#include <tenter/shell/analysis.hpp>

namespace tenter::shell {

/// What the command would print, as far as that is certain or has a known form.
std::string output_of(const Command& command, const Surroundings& surroundings);

}  // namespace tenter::shell
