#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

#include <tenter/io/files.hpp>
#include <tenter/io/process.hpp>

#include "process/group_killer.hpp"
#include "process/running_programs.hpp"

namespace tenter {

/// A started program, the leader of a new session. Every member function blocks.
///
/// The leader stays unreaped until its session has been killed, so its id cannot pass to a
/// stranger in between.
class Child {
 public:
  /// Uses `vfork`, whose cost does not grow with the host's memory as `fork`'s does.
  Child(const ProcessOptions& options, RunningPrograms& running);
  Child(Child&& other) noexcept;
  Child& operator=(Child&&) = delete;
  ~Child();

  [[nodiscard]] pid_t id() const { return leader_; }

  /// Sends SIGTERM to the session and to descendants that have left it.
  void ask_to_end();

  /// Sends SIGKILL to all of those, and returns how the leader ended.
  ProcessResult kill_and_reap();

  /// Becomes readable when the leader exits.
  Descriptor exit_notice;
  /// Only with `ProcessOptions::feed`.
  Descriptor stdin_pipe;
  Descriptor stdout_pipe;
  Descriptor stderr_pipe;
  /// Only with `Supervision::trap`.
  Descriptor trap_listener;

 private:
  RunningPrograms* running_;
  pid_t leader_ = 0;
  Descriptor lifeline_;
  std::shared_ptr<GroupKiller> killer_;
  /// While we hold the reading end too, a write cannot raise SIGPIPE.
  Descriptor stdin_reader_;
  std::vector<Descriptor> descendants_;
};

}  // namespace tenter
