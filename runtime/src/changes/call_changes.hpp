#pragma once

#include <tenter/tools/invocation.hpp>

#include "changes/pending_changes.hpp"

namespace tenter {

/// Where a sandboxed command of this call would have its upper folders; empty if it can have no
/// overlay. Blocks.
std::filesystem::path overlay_place(const Store& store, const Invocation& call);

/// Gets the list of one call's changes: from a file tool's draft, from a command's overlay, or else
/// from a scan. It has the workspace's lock, and its tasks must be awaited shielded.
class CallChanges final : public ChangeStage {
 public:
  CallChanges(std::shared_ptr<WorkspaceLock> lock, Invocation call, Author author, int last);

  /// Before the tool runs. Throws if cancelled.
  Task<> begin();
  /// After it. Nothing if the tool got no further than to fail, or if the scan did.
  Task<std::optional<PendingChanges>> collect();
  /// As in `PendingChanges`. What follows, such as a formatter's work, lands as soon as it is done.
  Task<> apply(PendingChanges& pending, const PathSet& rejected);
  /// Drops the drafts, so that the tool can run again, or nothing lands.
  Task<> discard();
  /// Leaves the sandbox's `/tmp` as the call found it, or else gives false. Blocks.
  [[nodiscard]] bool restore_temp_folder() const;
  /// Applies what is left, such as the scan of a call that never started.
  Task<> finish();
  /// Records what `after_tool` hooks did to the files that landed.
  Task<> amend();

  std::filesystem::path draft_of(const ResolvedPath& path) override;
  Task<std::vector<Overlay>> before_process(bool is_sandboxed) override;
  Task<> after_process() override;
  std::shared_ptr<WriteObserver> observe_writes() override;
  [[nodiscard]] bool is_scanning() const override { return is_scanning_; }

  [[nodiscard]] const std::shared_ptr<WorkspaceLock>& lock() const { return lock_; }
  [[nodiscard]] const Author& author() const { return author_; }
  /// On the real-time clock, in nanoseconds.
  [[nodiscard]] std::int64_t started() const { return started_; }
  [[nodiscard]] bool used_overlay() const { return !overlays_.empty(); }
  /// The real paths of what has landed.
  [[nodiscard]] std::set<std::string> landed_files() const;

  /// Something judges its changes, so it must not run if they cannot be listed.
  bool is_reviewed = false;
  /// Its commands write to the real files, and get a scan.
  bool runs_directly = false;
  /// An overlay has told its changes from those that others made meanwhile.
  bool is_list_exact = false;
  int last_set;
  /// All that has landed.
  FileChanges landed;
  /// Why some changes cannot be undone; usually empty.
  std::string failure;

 private:
  Task<> begin_scan();
  void make_overlays(const std::filesystem::path& place);
  void remove_drafts();
  [[nodiscard]] OverlayChanges read_draft() const;

  std::shared_ptr<WorkspaceLock> lock_;
  Invocation call_;
  Author author_;
  std::int64_t started_;
  /// The same on the coarser clock that stamps files.
  std::int64_t first_stamp_ = file_clock_now();
  bool is_settled_ = false;
  bool is_scanning_ = false;

  /// Holds the drafts and the overlays' work folders.
  std::filesystem::path scratch_;
  Drafts drafts_;
  std::vector<Overlay> overlays_;
  StartingIndex index_;
  /// Of a file tool: its file as it was before the tool read it.
  std::optional<FileChange> edit_;
};

}  // namespace tenter
