#pragma once

#include <sys/types.h>

#include <tenter/io/files.hpp>

namespace tenter {

/// A small process that kills a process group if ours ends first, even by `kill -9`.
///
/// A lifeline is not enough for a sandbox. The first process of a PID namespace ignores the signal
/// that a closing pipe sends, and obeys only a `kill` from outside. `PR_SET_PDEATHSIG` would follow
/// the thread that started it, and not hold until the sandbox has been set up.
///
/// Constructor and destructor block.
class GroupKiller {
 public:
  GroupKiller();
  GroupKiller(const GroupKiller&) = delete;
  GroupKiller& operator=(const GroupKiller&) = delete;
  /// Kills no group.
  ~GroupKiller();

  /// Takes the group's id, as one line.
  [[nodiscard]] int input() const { return input_.get(); }

 private:
  Descriptor input_;
  pid_t pid_;
};

}  // namespace tenter
