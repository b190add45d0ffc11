#pragma once

#include <stdexcept>

namespace tenter::app {

inline constexpr int exit_success = 0;
inline constexpr int exit_failure = 1;
inline constexpr int exit_usage = 2;
inline constexpr int exit_limit = 3;
inline constexpr int exit_cancelled = 130;

/// A mistake in flags or settings, found before anything runs. The library's constructors throw
/// the same type.
using UsageError = std::invalid_argument;

}  // namespace tenter::app
