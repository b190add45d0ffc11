#pragma once

#include <memory>

#include <tenter/runtime/run_agent.hpp>

namespace tenter {

/// What one run works with: the arguments of `run_agent`.
struct Equipment {
  Model* model = nullptr;
  ToolSet tools;
  /// A host sets `emitter`. There, if the guard asks and has no approver, the run waits for
  /// `SessionHost::answer`.
  RunOptions options;
  /// Keeps alive what the pointers refer to. Hold it until the run has ended.
  std::shared_ptr<const void> owner;
};

}  // namespace tenter
