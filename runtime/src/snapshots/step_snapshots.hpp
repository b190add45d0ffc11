#pragma once

#include <memory>

#include <tenter/tools/effects.hpp>

#include "session/session.hpp"

namespace tenter {

class Snapshots;
class WorkspaceLock;

/// The snapshots around one step's writing calls. It takes the workspace's lock at the first of
/// them, and keeps it to the step's end. A failure never stops a call: it is a warning, and a
/// record that the step cannot be undone. Must be awaited shielded.
class StepSnapshots {
 public:
  /// Does nothing if `snapshots` is null.
  StepSnapshots(const Snapshots* snapshots, Session& session);
  ~StepSnapshots();

  /// Returns whether `after_call` must follow.
  Task<bool> before_call(std::size_t index, const Effects& effects);
  Task<> after_call(std::size_t index);

  /// Lets other sessions write while this one waits for a person.
  void unlock();

 private:
  Task<> open(std::size_t index, const Effects& effects);
  Task<> close(std::size_t index);
  void give_up(std::size_t index, std::string why);

  const Snapshots* snapshots_;
  Session& session_;
  std::unique_ptr<WorkspaceLock> lock_;
  bool busy_ = false;
  bool failed_ = false;
};

}  // namespace tenter
