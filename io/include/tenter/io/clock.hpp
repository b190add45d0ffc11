#pragma once

#include <chrono>

namespace tenter {

using Duration = std::chrono::steady_clock::duration;
/// A time on the `LoopClock`. `Deadline::max()` means none.
using Deadline = std::chrono::steady_clock::time_point;

/// The clock of all of Tenter's timers and hook times. It is `std::chrono::steady_clock`, plus the
/// time that a `testing::TestLoop` has skipped, so a hook that reads it can be tested quickly.
struct LoopClock {
  using duration = Duration;
  using rep = Duration::rep;
  using period = Duration::period;
  using time_point = Deadline;
  static constexpr bool is_steady = true;

  static time_point now() noexcept;
};

/// Saturates, so that `Duration::max()` means no deadline.
constexpr Deadline deadline_after(Duration wait, Deadline start = LoopClock::now()) {
  return wait >= Deadline::max() - start ? Deadline::max() : start + wait;
}

}  // namespace tenter
