#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <tenter/io/files.hpp>
#include <tenter/tools/workspace.hpp>

// These block, and throw exceptions worded for the model. They follow no symlink, so they reach
// the very file that the guards judged even if the tree has changed since.

namespace tenter {

/// The largest file that is held in memory whole.
inline constexpr std::size_t max_edited_file_bytes = std::size_t{64} << 20U;

enum class Missing { fail, create };

/// Opens the folder that holds `path`, for use with the `*at` system calls.
Descriptor open_parent(const ResolvedPath& path, Missing missing);

/// Opens a regular file.
Descriptor open_for_reading(const ResolvedPath& path);

std::string read_whole_file(const ResolvedPath& path);

/// Replaces or creates the file in one step, with any missing folders. An existing file keeps its
/// mode, and its owner where we may set that. It is refused if read-only. Returns whether it
/// existed.
bool write_atomically(const ResolvedPath& path, std::string_view content);

/// Notices whether `write_atomically` writes a file, for any session, while it lives.
class WriteWatch {
 public:
  explicit WriteWatch(const ResolvedPath& path);
  WriteWatch(const WriteWatch&) = delete;
  WriteWatch& operator=(const WriteWatch&) = delete;
  ~WriteWatch();

  [[nodiscard]] bool saw_write() const { return written_; }

 private:
  std::filesystem::path path_;
  std::atomic<bool> written_ = false;
};

/// Keeps this process's other sessions from editing the file meanwhile.
[[nodiscard]] std::unique_lock<std::mutex> lock_for_editing(const ResolvedPath& path);

}  // namespace tenter
