#pragma once

#include "async/clock.hpp"

namespace tenter {

/// Moves the `LoopClock` of the whole process forward.
void skip_time(Duration duration);

/// Stands for work outside the loop, such as a thread's, a process's or a server's, for which a
/// test must let real time pass.
class OutsideWork {
 public:
  OutsideWork();
  OutsideWork(const OutsideWork&) = delete;
  OutsideWork& operator=(const OutsideWork&) = delete;
  ~OutsideWork();

  static bool is_going_on();
};

}  // namespace tenter
