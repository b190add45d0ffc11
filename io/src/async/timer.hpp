#pragma once

#include <boost/asio/basic_waitable_timer.hpp>

#include <tenter/io/task.hpp>

#include "async/clock.hpp"

namespace tenter {

/// Asio asks this how long to wait whenever it looks at a loop's earliest `Timer`, which is how a
/// test learns how far to move the clock.
struct WaitRecorder {
  static inline thread_local Duration latest = Duration::max();

  static Duration to_wait_duration(Duration wait) { return latest = wait; }
};

using Timer = asio::basic_waitable_timer<Clock, WaitRecorder>;

}  // namespace tenter
