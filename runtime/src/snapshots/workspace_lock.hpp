#pragma once

#include <map>
#include <memory>

#include <tenter/io/files.hpp>
#include <tenter/io/semaphore.hpp>
#include <tenter/runtime/snapshots.hpp>

#include "async/clock.hpp"
#include "process/exit_stamp.hpp"
#include "snapshots/git.hpp"
#include "snapshots/scan.hpp"

namespace tenter {

struct Snapshots::Shared {
  static constexpr std::size_t max_scans = 4;

  std::filesystem::path folder;
  std::vector<std::filesystem::path> excluded;
  /// Who takes the locks, where others may `revoke` them.
  std::string holder;
  Semaphore scans{max_scans};
  /// Those who wait for a workspace, in this process.
  std::map<std::filesystem::path, std::weak_ptr<Semaphore>> queues;
};

/// The sole right, among sessions and processes, to write in a workspace and to use its store.
/// What changes between `open` and `close` is therefore one author's doing.
class WorkspaceLock {
 public:
  WorkspaceLock(const Snapshots& snapshots, std::filesystem::path workspace);
  WorkspaceLock(const WorkspaceLock&) = delete;
  WorkspaceLock& operator=(const WorkspaceLock&) = delete;
  ~WorkspaceLock();

  /// From now on, these snapshots take their locks under this name.
  static void name_holder(const Snapshots& snapshots, std::string holder);
  /// Takes the lock away from `holder`, which has lost its lease, and may be paused for good.
  Task<> revoke(std::string holder);

  /// Waits for the lock. Throws if cancelled.
  Task<> take();

  /// Closes a snapshot that a crash left open. Comes after `take` and before `open`.
  Task<> recover();

  /// Takes the first snapshot, and gives the number of its change set, for the session's next call
  /// to pass as `last`. `pins` are relative to the workspace.
  Task<int> open(Author author, std::vector<std::string> pins, int last = 0);

  /// Takes the second, and stores and gives the difference.
  Task<std::vector<FileChange>> close();

  /// Forgets the latest snapshot, and one that is open.
  Task<> discard();

  /// As of the latest snapshot.
  [[nodiscard]] FileState state_of(std::string_view path) const;

  // These need no lock.
  [[nodiscard]] const std::filesystem::path& store() const { return store_; }
  [[nodiscard]] const Git& git() const { return git_; }

 private:
  Task<Scan> scan(std::span<const std::string> pins, std::span<const std::string> excluded);
  Task<std::vector<FileChange>> close(bool interrupted);
  [[nodiscard]] std::vector<std::string> excluded_paths() const;
  bool try_to_take();
  [[nodiscard]] bool is_revoked() const;
  void require_lock() const;

  std::shared_ptr<Snapshots::Shared> shared_;
  std::filesystem::path workspace_;
  std::filesystem::path store_;
  Git git_;
  std::shared_ptr<Semaphore> queue_;
  Semaphore::Permit permit_;
  std::string holder_;
  Descriptor file_;
  /// While a snapshot is open.
  std::optional<ExitStamp> exit_stamp_;
  Manifest manifest_;
  /// From the last `close` of this lock, for the next `open`.
  std::optional<std::vector<std::string>> listing_;
};

}  // namespace tenter
