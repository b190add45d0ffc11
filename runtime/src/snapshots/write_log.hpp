#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <set>

#include "core/calls.hpp"
#include "core/change_stage.hpp"
#include "snapshots/path_kinds.hpp"
#include "snapshots/store.hpp"
#include "snapshots/store_files.hpp"

namespace tenter {

/// The files that one background command writes to, each as it was just before. Only these count as
/// its changes, so what the user edits meanwhile stays the user's. It lies in the store's
/// `background/` folder, where it outlasts a crash. Any thread may use it, and its functions block.
class WriteLog final : public WriteObserver {
 public:
  struct Scope {
    /// Absolute. Writes elsewhere are none of its business.
    std::vector<std::filesystem::path> folders;
    /// From the workspace.
    std::vector<std::string> excluded;
    std::vector<FrozenFiles> frozen;
  };

  WriteLog(const Store& store, Author author, Scope scope);
  WriteLog(const WriteLog&) = delete;
  WriteLog& operator=(const WriteLog&) = delete;
  /// Leaves its files only if they hold changes that nobody has taken.
  ~WriteLog() override;

  bool admit(const FileCall& call) override;
  /// Notes how the command has left the files that it has finished with.
  void check_writes(bool has_ended) override;

  /// This one does not block.
  [[nodiscard]] bool is_empty() const { return is_empty_; }
  /// What has changed since the last time, with both versions put into `store`, whose lock the
  /// caller has. A file that someone else has changed after the command is `late`. `is_last`: the
  /// command has ended.
  FileChanges take(Store& store, bool is_last);
  /// Someone else has changed these paths, so the command's changes start from what they are now.
  void start_anew(const std::set<std::string>& paths);

  /// The same as `take` for each log whose process has died. It removes them.
  static std::vector<ChangeSet> take_abandoned(Store& store);

 private:
  using Time = std::chrono::steady_clock::time_point;
  struct Entry {
    FileState before;
    bool ignored = false;
    Stamp seen;
    Time touched;
    /// As the command left it. Absent while it may still be writing.
    std::optional<FileState> left;
  };

  /// Gives whether it may be changed.
  bool note(const std::string& real);
  bool note_moved(const std::string& from, const std::string& to);
  /// The length of the path of its dependency or build folder; 0 if it is in none.
  std::size_t generated_part(const std::string& real, mode_t mode);
  bool has_others_edit(const std::string& real, const Entry& entry);
  void remember(const std::string& path, bool ignored);
  void append(const std::string& path, const Entry& entry) const;
  void rewrite();

  Store own_;
  Author author_;
  Scope scope_;
  Descriptor lock_;
  Descriptor file_;
  std::mutex mutex_;
  PathKinds kinds_;
  std::map<std::string, Entry> entries_;
  std::atomic<bool> is_empty_ = true;
};

}  // namespace tenter
