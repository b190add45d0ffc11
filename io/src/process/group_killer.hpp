#pragma once

#include <sys/types.h>

#include <memory>

#include "process/spawn.hpp"

namespace tenter {

/// A small process that kills the process groups on its list if ours ends first, even by `kill -9`.
///
/// A lifeline is not enough for a sandbox. The first process of a PID namespace ignores the signal
/// that a closing pipe sends, and obeys only a `kill` from outside. `PR_SET_PDEATHSIG` would follow
/// the thread that started it, and not hold until the sandbox has been set up.
///
/// All of its functions block.
class GroupKiller {
 public:
  /// The one that all programs share. It is started if none is running.
  static std::shared_ptr<GroupKiller> shared();

  GroupKiller();
  GroupKiller(const GroupKiller&) = delete;
  GroupKiller& operator=(const GroupKiller&) = delete;
  /// Kills no group.
  ~GroupKiller();

  /// A child may call it before `execve`, since it only calls the kernel.
  [[nodiscard]] bool add(pid_t group) const;
  /// Call it before the leader is reaped, after which its id may pass to a stranger.
  void remove(pid_t group) const;

 private:
  [[nodiscard]] bool send(char sign, pid_t group) const;
  [[nodiscard]] bool is_running() const;

  /// While we hold the reading end too, a write cannot raise SIGPIPE.
  Pipe input_ = make_pipe();
  pid_t pid_;
};

}  // namespace tenter
