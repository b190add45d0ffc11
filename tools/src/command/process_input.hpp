#pragma once

#include <string>

#include <tenter/tools/invocation.hpp>

namespace tenter {

/// What `use_process` declares for `input` to the process that `starter` has started. `open_line`
/// is what that was sent since its last complete line. Throws if the two are too long.
Effects effects_of_input(const Invocation& starter, const std::string& open_line,
                         std::string_view input);

/// What follows the last complete line. A line can come in parts, and go on after a backslash.
std::string open_line_of(const std::string& input);

}  // namespace tenter
