#pragma once

#include <chrono>

namespace tenter {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

inline constexpr Deadline never = Deadline::max();

/// Saturates, so that `Duration::max()` means no deadline.
constexpr Deadline deadline_after(Clock::duration wait, Clock::time_point start = Clock::now()) {
  return wait >= never - start ? never : start + wait;
}

}  // namespace tenter
