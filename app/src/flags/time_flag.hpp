#pragma once

#include <optional>
#include <string>

#include <tenter/journal/audit.hpp>

namespace tenter::app {

/// Which end of its day a date stands for.
enum class Edge { start, end };

/// Reads an age such as `90m`, or an ISO 8601 date or time, which is UTC unless it says otherwise.
/// Gives nothing for empty text, and throws `UsageError` for anything else.
std::optional<WallTime> parse_time_flag(std::string_view flag, const std::string& text,
                                        Edge edge = Edge::start);

}  // namespace tenter::app
