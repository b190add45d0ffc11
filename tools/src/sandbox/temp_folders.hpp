#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>

#include <tenter/io/files.hpp>

namespace tenter {

/// What each session or MCP server sees as `/tmp`. It lasts from one command to the next. Its
/// functions block, and may be called from any thread.
class TempFolders {
 public:
  TempFolders() = default;
  TempFolders(const TempFolders&) = delete;
  TempFolders& operator=(const TempFolders&) = delete;
  ~TempFolders();

  /// Also removes those of sessions that have gone. Calls outside any session share one.
  std::filesystem::path of(const std::shared_ptr<const void>& session);

  /// These stand beside the folders, to be mounted in the place of others. Valid after the first
  /// `of`.
  [[nodiscard]] std::filesystem::path empty_file() const { return root_ / "empty"; }
  [[nodiscard]] std::filesystem::path unreadable_file() const { return root_ / "unreadable"; }
  std::filesystem::path file_with(std::string_view text);

 private:
  void open();

  std::mutex mutex_;
  std::filesystem::path root_;
  /// Tells other processes that `root_` is in use.
  Descriptor lock_;
  std::map<std::weak_ptr<const void>, std::filesystem::path, std::owner_less<>> folders_;
};

/// For what else Tenter keeps under `/tmp`, out of the sight of commands, until it exits.
TempFolders& process_temp_folders();

}  // namespace tenter
