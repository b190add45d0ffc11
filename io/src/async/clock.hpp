#pragma once

#include <tenter/io/clock.hpp>

namespace tenter {

using Clock = LoopClock;

inline constexpr Deadline never = Deadline::max();

}  // namespace tenter
