#pragma once

#include <memory>
#include <optional>

#include <tenter/hooks/hook_manager.hpp>

#include "changes/overlay_changes.hpp"
#include "snapshots/workspace_lock.hpp"

namespace tenter {

using PathSet = std::set<std::string, std::less<>>;

/// One list of changes, from whichever source, between a call's end and their fate. It has the
/// workspace's lock. Its functions block.
class PendingChanges {
 public:
  enum class Source {
    /// A file tool, or a set that was held for an approval.
    store,
    overlay,
    /// They are in the workspace already, so to reject is to roll back.
    scan,
  };

  PendingChanges(std::shared_ptr<WorkspaceLock> lock, Author author, Source source,
                 OverlayChanges found, Drafts drafts = {});

  [[nodiscard]] const FileChanges& all() const { return found_.changes; }
  [[nodiscard]] const OverlayChanges& found() const { return found_; }
  [[nodiscard]] bool has_landed() const { return source_ == Source::scan; }
  /// As hooks see them.
  [[nodiscard]] std::vector<Change> visible() const;
  /// What cannot land, because someone else has changed the file or is using it.
  std::vector<Rejection> conflicts();
  /// Adds to `rejected` what makes no sense without it, and gives the sources of moves among that.
  std::vector<std::string> widen(PathSet& rejected) const;

  /// Makes all but `rejected` real, and gives that. `last_set` is the number of the session's
  /// latest change set, or 0. If it throws, an overlay's changes are all left out.
  FileChanges apply(const PathSet& rejected, int& last_set);
  /// In place of `apply`, for a scan that is on record already.
  void take_back(const PathSet& rejected);
  /// Stores all but `rejected` with the tool's `result`, and leaves the workspace as it was before
  /// the call. Throws if the store has no room.
  void hold(const PathSet& rejected, std::string_view result);
  /// Takes up what `hold` stored, with the result. Nothing if it has gone.
  static std::optional<std::pair<PendingChanges, std::string>> take_held(
      std::shared_ptr<WorkspaceLock> lock, const Author& author);

  /// For the model and the log: what did not go as it should have.
  std::vector<std::string> warnings;

 private:
  [[nodiscard]] Change::Version version_of(const FileChange& change, bool is_after) const;
  /// The deleted files whose bytes one of these paths would have got.
  [[nodiscard]] std::vector<std::string> sources_of(const PathSet& rejected) const;
  void apply_drafts(ChangeSet& set, bool is_whole, int& last_set);
  void finish_quietly(const FileChanges& landed, bool is_whole) const;
  /// Gives those that had to stay.
  FileChanges roll_back(const FileChanges& changes);

  std::shared_ptr<WorkspaceLock> lock_;
  Author author_;
  Source source_;
  OverlayChanges found_;
  Drafts drafts_;
};

}  // namespace tenter
