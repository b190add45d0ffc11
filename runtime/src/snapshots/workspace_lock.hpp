#pragma once

#include <map>
#include <memory>

#include <tenter/io/files.hpp>
#include <tenter/io/semaphore.hpp>
#include <tenter/runtime/snapshots.hpp>

#include "async/clock.hpp"
#include "process/exit_stamp.hpp"
#include "snapshots/store.hpp"
#include "snapshots/store_files.hpp"

namespace tenter {

struct Snapshots::Shared {
  std::filesystem::path folder;
  std::vector<std::filesystem::path> excluded;
  std::uint64_t max_bytes = 0;
  /// Who takes the locks, where others may `revoke` them.
  std::string holder;
  /// Those who wait for a workspace, in this process.
  std::map<std::filesystem::path, std::weak_ptr<Semaphore>> queues;
};

/// The sole right, among sessions and processes, to write in a workspace and to use its store.
class WorkspaceLock {
 public:
  WorkspaceLock(const Snapshots& snapshots, const std::filesystem::path& workspace);
  WorkspaceLock(const WorkspaceLock&) = delete;
  WorkspaceLock& operator=(const WorkspaceLock&) = delete;
  ~WorkspaceLock();

  /// From now on, these snapshots take their locks under this name.
  static void name_holder(const Snapshots& snapshots, std::string holder);
  /// Takes the lock away from `holder`, which has lost its lease, and may be paused for good.
  Task<> revoke(std::string holder);

  /// Whether nobody has it just now. Blocks.
  [[nodiscard]] bool is_free() const;
  /// Waits for the lock. Throws if cancelled.
  Task<> take();
  /// Takes back a set that a crash left half applied, and records what its calls wrote directly.
  /// Comes after `take`, and before anything else.
  Task<> recover();
  /// Throws if it has been revoked. Blocks.
  void require_lock() const;

  /// For changes that are real already, so that a crash cannot spare them their judgement. These
  /// block, but for the first.
  [[nodiscard]] bool has_unjudged() const { return has_unjudged_; }
  void record_unjudged(const ChangeSet& set);
  [[nodiscard]] std::vector<ChangeSet> unjudged() const;
  void forget_unjudged();

  /// Scans these folders. What changes until `finish_scan` is the author's doing.
  Task<> begin_scan(Author author, std::vector<std::filesystem::path> roots);
  /// Scans them again.
  Task<FileChanges> scanned_changes();
  /// Records the changes that stay. Blocks.
  void finish_scan(FileChanges changes);
  /// Forgets the latest scan, and one that is open. Blocks.
  void discard_scan();

  /// Counts what the store has gained against its limit. Blocks.
  void enforce_limit();
  /// Flushes the store, for what is about to depend on it. Blocks.
  void flush() { added_bytes_ += store_.flush(); }

  // These need no lock.
  [[nodiscard]] Store& store() { return store_; }
  [[nodiscard]] bool keeps_history() const { return shared_->max_bytes > 0; }
  /// Relative to the workspace.
  [[nodiscard]] std::vector<std::string> excluded_paths() const;

 private:
  bool try_to_take();
  bool try_to_share_repository();
  Task<> close_abandoned_scan();
  void mark_unjudged(const ChangeSet& set);
  [[nodiscard]] bool is_revoked() const;

  std::shared_ptr<Snapshots::Shared> shared_;
  Store store_;
  std::shared_ptr<Semaphore> queue_;
  Semaphore::Permit permit_;
  std::string holder_;
  Descriptor file_;
  Descriptor repository_file_;
  bool needs_recovery_ = false;
  bool has_unjudged_ = false;
  std::uint64_t added_bytes_ = 0;

  // While a scan is open.
  std::optional<ExitStamp> exit_stamp_;
  Manifest first_scan_;
  Manifest second_scan_;
};

}  // namespace tenter
