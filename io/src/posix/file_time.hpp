#pragma once

#include <cstdint>
#include <ctime>

namespace tenter {

/// Of a `timespec` or a `statx_timestamp`.
std::int64_t nanoseconds(const auto& time) {
  return std::int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

/// The clock that the kernel stamps files with, in nanoseconds.
inline std::int64_t file_clock_now() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return nanoseconds(now);
}

}  // namespace tenter
