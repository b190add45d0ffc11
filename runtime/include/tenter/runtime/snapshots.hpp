#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tenter/runtime/agent_state.hpp>

namespace tenter {

struct SnapshotOptions {
  /// Files and folders that are never snapshotted, and so never undone, even inside a workspace.
  std::vector<std::filesystem::path> exclude;
  /// The most that is kept for undo in one workspace. Past it, the files of dependency and build
  /// folders go first, and then the oldest. With 0, nothing can be undone.
  std::uint64_t max_bytes = std::uint64_t{5} << 30U;
};

enum class PatchForm {
  /// Binary files are only named, and text has the bytes of its files.
  for_reading,
  /// `git apply` takes all of it, and it is UTF-8. Any other file comes as a binary patch.
  portable,
};

struct SessionDiff {
  /// As `git diff` prints it.
  std::string patch;
  /// What the patch cannot show: other changes of mode, very large files, steps with no snapshot.
  std::vector<std::string> notes;
};

struct UndoOptions {
  /// Restore the files to how they were just before this step.
  int to_step = 1;
  /// Take back the latest undo that has not been taken back, instead.
  bool redo = false;
  /// Restore even the files that someone else has changed since.
  bool force = false;
};

struct UndoReport {
  struct LeftAlone {
    std::string path;
    std::string reason;
  };

  /// Relative to the workspace. A dependency or build folder, and `.git/`, stand for all in them.
  std::vector<std::string> restored;
  std::vector<std::string> removed;
  /// On purpose, as when someone else has changed them; and because restoring them failed.
  std::vector<LeftAlone> left_alone;
  std::vector<LeftAlone> failed;
  /// Steps that may have written, but have no snapshot.
  std::vector<int> not_undoable;
};

struct ForkOptions {
  /// The fork's own. It is created, and must be empty if it is there already.
  std::filesystem::path workspace;
  /// The fork stands just before this step. Absent: after the latest step that has ended.
  std::optional<int> to_step;
};

struct ForkReport {
  std::string session_id;
  /// The step that it stands just before.
  int step = 0;
  /// Where its files may differ from what they were then, as when someone has edited one since.
  std::vector<std::string> notes;
};

/// Holds each call's changes until they have been judged, applies them, and keeps what they
/// replace. Pass it to `run_agent` for a session that has a workspace. Copies share their limits,
/// for use on one thread; several processes can share the folder.
class Snapshots {
 public:
  /// Works in `snapshots/` under `state_folder`, from the first write on. Nothing under
  /// `state_folder` is snapshotted, so keep the journal there too.
  explicit Snapshots(const std::filesystem::path& state_folder,
                     const SnapshotOptions& options = {});

  /// What a session's calls changed, or those of one step. Throws `JournalError`, or
  /// `std::invalid_argument` for a step that the session does not have.
  [[nodiscard]] Task<SessionDiff> diff(Journal journal, std::string session_id,
                                       std::optional<int> step = {},
                                       PatchForm form = PatchForm::for_reading) const;

  /// Puts files back, records that, and has the model told at its next step. What it replaces is
  /// kept for `redo`. Throws like `diff`, and `std::logic_error` during a run.
  [[nodiscard]] Task<UndoReport> undo(AgentState& state, UndoOptions options = {}) const;

  /// Stores a new session with the history of this one up to a step, and gives it a copy of the
  /// files as they were then. The original may be running. A failure leaves nothing behind. Throws
  /// like `diff`; also `std::invalid_argument` if the files of that step are no longer kept.
  [[nodiscard]] Task<ForkReport> fork(const Journal& journal, std::string session_id,
                                      ForkOptions options) const;

  /// Drops these sessions' snapshots, and the objects that no other session needs.
  [[nodiscard]] Task<> forget(std::filesystem::path workspace,
                              std::vector<std::string> session_ids) const;

  /// The same for a full disk, on which the journal cannot say which workspace a session has. It
  /// passes over a workspace that is in use. Blocks.
  void free_space(const std::vector<std::string>& session_ids) const;

  /// Records that the session's workspace has been renamed to this, and takes its history along.
  [[nodiscard]] Task<> follow(AgentState& state, const Workspace& workspace) const;

 private:
  friend class WorkspaceLock;
  struct Shared;

  std::shared_ptr<Shared> shared_;
};

}  // namespace tenter
