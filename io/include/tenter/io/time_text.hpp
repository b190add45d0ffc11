#pragma once

#include <chrono>
#include <string>

namespace tenter {

/// ISO 8601 in UTC with milliseconds: `2026-01-31T08:05:09.042Z`.
std::string iso_timestamp(std::chrono::system_clock::time_point time);

/// For messages: `250 ms`, `1.5 s`.
std::string duration_text(std::chrono::nanoseconds duration);

}  // namespace tenter
