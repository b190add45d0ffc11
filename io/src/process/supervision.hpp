#pragma once

#include <sys/types.h>

#include <functional>
#include <span>

#include <tenter/io/task.hpp>

#include "process/file_trap.hpp"

namespace tenter {

/// What Tenter's own tools need of a process beyond the public options. Each part may be empty.
struct Supervision {
  /// It starts a PID namespace, as bubblewrap does, which takes more to end with our process.
  bool starts_namespace = false;
  /// With one, the result also waits until all of the program's processes have ended.
  FileTrap trap;
  /// Runs in the child, and may only call the kernel. False keeps the program from starting.
  std::function<bool()> prepare_child;
  /// The program inherits these, under their numbers. They rise, from above the lifeline's.
  std::span<const Descriptor> descriptors;
  std::function<void()> on_start;
  /// Runs off the loop, a few times a second. False ends the program, as `over_limit`.
  std::function<bool(pid_t)> keeps_limits;
  /// The time so far that does not count towards the timeout.
  std::function<Duration()> time_paused;
};

}  // namespace tenter
