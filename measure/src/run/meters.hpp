#pragma once

#include <memory>

#include <tenter/io/task.hpp>

#include "async/clock.hpp"

namespace tenter {

/// The CPU time of all threads of this process.
Duration own_cpu();
/// That of its descendants, whether they still run or have been waited for. Blocks.
Duration descendants_cpu();

/// How much longer than its CPU time a short computation takes just now. Blocks.
double machine_slowdown();

/// Counts the time for which a task, and all that it starts, keeps the loop's thread.
class LoopMeter {
 public:
  /// Awaits `task` on an executor that times each resumption.
  Task<> run(Task<> task);
  /// Up to this moment.
  [[nodiscard]] Duration held() const;

 private:
  class Executor;
  struct State {
    Duration held{};
    /// `never` between resumptions.
    Deadline since = never;
  };

  /// Shared, because a worker or a socket keeps the executor that it was started with.
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace tenter
