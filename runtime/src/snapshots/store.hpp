#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "snapshots/file_state.hpp"

namespace tenter {

/// How a file's bytes are named in the store, which also decides when two files count as the same.
enum class Naming {
  /// As git names a blob.
  by_content,
  /// `@SIZE-TIME-RANDOM`, for a file that is too large, or one of too many, to read.
  by_stamp,
  /// The same with a time of 0, for a git object.
  by_size,
  /// `i` and a digest of what a git index stages.
  by_entries,
};

Naming naming_of(const FileChange& change, std::uint64_t size);

/// One workspace's store, and the versions of files in it. Its functions block.
class Store {
 public:
  /// What becomes of a file's bytes.
  enum class Keep {
    nothing,
    copy,
    /// The file is about to go, or never changes, so a hard link will do.
    link,
  };

  Store(std::filesystem::path folder, std::filesystem::path workspace)
      : folder_{std::move(folder)}, workspace_{std::move(workspace)} {}

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] const std::filesystem::path& workspace() const { return workspace_; }
  /// These two turn a change's path into an absolute one, and back.
  [[nodiscard]] std::string real_path(std::string_view path) const;
  [[nodiscard]] std::string relative_path(const std::string& real) const;

  /// Bytes for which the disk has no room are not kept.
  FileState save(const std::string& file, Naming naming, Keep keep);
  /// Whether `file` is in this state now.
  [[nodiscard]] bool matches(const std::string& file, const FileState& state);
  /// The same, whatever its mode.
  [[nodiscard]] bool has_bytes_of(const std::string& file, const FileState& state);

  [[nodiscard]] std::string file_of(const FileState& state) const;
  /// Whether it has all that it takes to bring the state back.
  [[nodiscard]] bool has(const FileState& state) const;
  /// The time that a file must have to be in this state; 0 if any will do.
  static std::int64_t time_of(const FileState& state);

  /// Adds bytes that already have their name.
  void add(const FileState& state, std::string_view bytes);
  /// Shares the bytes that `other` has for `state`, if any.
  void adopt(const Store& other, const FileState& state);
  /// Makes what was kept since the last call durable, and gives its size.
  std::uint64_t flush();

 private:
  void keep_stamped(const std::string& file, const FileState& state, bool may_link);
  template <class Write>
  void write_file(const FileState& state, Write write);

  std::filesystem::path folder_;
  std::filesystem::path workspace_;
  std::vector<std::string> unflushed_;
  std::uint64_t unflushed_bytes_ = 0;
};

/// Whether the disk of `place` can take so much, and still has room for the journal. Blocks.
bool has_room(const std::filesystem::path& place, std::uint64_t bytes);

/// Past this, one flush of the file system is quicker than one for each file.
inline constexpr std::size_t max_single_flushes = 32;

/// Flushes these files and folders to disk. Of many, it flushes their whole file system.
void flush_paths(const std::vector<std::string>& paths);

}  // namespace tenter
