#pragma once

#include <filesystem>
#include <mutex>
#include <string>

#include <tenter/io/files.hpp>
#include <tenter/io/task.hpp>

namespace tenter {

/// Appends lines to a file, in order and off the loop. Lines that arrive during a write leave
/// together in the next, and several processes can share the file.
class LineAppender {
 public:
  /// Creates the file and its folders, or throws `std::system_error`. Blocks.
  explicit LineAppender(const std::filesystem::path& file);

  /// Ends when the line is in the file. If that fails, it throws, and the line stays queued for
  /// the next attempt.
  Task<> append(std::string_view line);

 private:
  void open();
  void reopen_if_replaced();
  void flush();

  std::filesystem::path path_;
  Descriptor file_;
  std::mutex queue_mutex_;
  std::string queued_;
  std::mutex write_mutex_;
};

}  // namespace tenter
