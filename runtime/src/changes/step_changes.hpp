#pragma once

#include <memory>

#include "changes/call_changes.hpp"
#include "session/session.hpp"

namespace tenter {

/// Gives one step's writing calls their `CallChanges`. It takes the workspace's lock at the first
/// of them, and keeps it to the step's end. Its tasks must be awaited shielded.
class StepChanges {
 public:
  /// `is_reviewed`: something judges the changes, so they are listed even without `snapshots`.
  /// `is_watched`: so they are for a shadow hook, but a call runs even if they cannot be.
  StepChanges(const Snapshots* snapshots, Session& session, bool is_reviewed,
              bool is_watched = false)
      : snapshots_{snapshots},
        session_{session},
        is_reviewed_{is_reviewed},
        is_watched_{is_watched} {}

  [[nodiscard]] bool lists_changes() const { return snapshots_ || is_reviewed_ || is_watched_; }
  /// Finds out what `runs_on_overlay` says of the call.
  Task<> look_for_overlay(const Invocation& call);

  /// Null if its changes are not listed, or it is cancelled. A store that fails never stops a call:
  /// that is a warning, and a record that the step cannot be undone.
  Task<std::shared_ptr<CallChanges>> open(std::size_t index, const Invocation& call);
  /// Whether the latest that `open` gave goes into the session's history.
  [[nodiscard]] bool is_undoable() const { return lock_ && lock_->keeps_history(); }
  /// Records what landed, and what did not.
  void close(std::size_t index, const CallChanges& changes, std::vector<std::string> rejected);

  /// The lock of the call's workspace, for the rest of the step. Throws.
  Task<std::shared_ptr<WorkspaceLock>> hold(const Invocation& call);
  /// Lets other sessions write while this one waits for a person.
  void unlock();

 private:
  Task<> lock(const Invocation& call);
  [[nodiscard]] std::filesystem::path workspace_of(const Invocation& call) const;
  /// Without a history, and gone with the process. Blocks.
  [[nodiscard]] Snapshots temporary_snapshots() const;
  void give_up(std::size_t index, std::string why);

  const Snapshots* snapshots_;
  Session& session_;
  bool is_reviewed_;
  bool is_watched_;
  std::shared_ptr<WorkspaceLock> lock_;
  std::weak_ptr<CallChanges> open_;
};

/// What a child's call changes counts for the root's step, so that diff and undo cover the tree.
Author author_of(const Session& session, std::size_t index);

/// The record of these changes, without its call.
record::Changed record_of(const FileChanges& landed, std::vector<std::string> rejected);

}  // namespace tenter
