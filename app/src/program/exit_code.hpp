#pragma once

#include "input/usage_error.hpp"

namespace tenter::app {

inline constexpr int exit_success = 0;
inline constexpr int exit_failure = 1;
inline constexpr int exit_usage = 2;
inline constexpr int exit_limit = 3;
inline constexpr int exit_cancelled = 130;

}  // namespace tenter::app
