#pragma once

#include <map>
#include <ranges>

#include "fork/path_map.hpp"
#include "snapshots/file_state.hpp"

namespace tenter {

/// A fork's workspace while it is being made. It knows every path in it, so that nothing is read or
/// written through a symlink. Paths are those in the fork. Its functions block, and throw.
class TreeCopy {
 public:
  struct Entry {
    std::uint32_t mode = 0;
    /// When the original got this content; 0 if that is not known.
    std::int64_t modified = 0;
    /// When it was created, as an editor may do at each save; likewise.
    std::int64_t born = 0;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  /// The destination must be an empty folder.
  explicit TreeCopy(const PathMap& paths) : paths_{paths} {}

  /// Copies for a moment. Returns whether there is more.
  bool copy_some();
  /// What has been left out, because it may not be read.
  [[nodiscard]] const std::vector<std::string>& unreadable() const { return unreadable_; }

  [[nodiscard]] const PathMap& paths() const { return paths_; }
  [[nodiscard]] std::string real_path(std::string_view path) const;
  [[nodiscard]] const Entries& entries() const { return entries_; }
  /// All zeros if nothing is there.
  [[nodiscard]] Entry at(std::string_view path) const;
  /// At any depth.
  [[nodiscard]] std::ranges::subrange<Entries::const_iterator> inside(
      const std::string& folder) const;
  [[nodiscard]] std::vector<std::string> paths_inside(const std::string& folder) const;
  /// Empty unless it is a file.
  [[nodiscard]] std::string read(const std::string& path) const;

  /// These replace whatever is there or in the way, but a folder keeps what it holds. `source` is a
  /// symlink's target, or the file that has the bytes. On disk, a file gets the time `stamp`.
  void put(const std::string& path, Entry entry, const std::string& source, std::int64_t stamp);
  void write(const std::string& path, std::string_view text);
  void remove(const std::string& path);

  /// Gives the folders their modes, and flushes all to disk.
  void finish();

 private:
  /// The original of `path` is `real`, which lies in the root `top` or is that.
  struct Pending {
    std::string_view top;
    std::string real;
    std::string path;
  };

  /// Gives the number of bytes.
  std::uint64_t copy(const Pending& next);
  void copy_folder(const Pending& next, const std::string& opened, Entry entry);
  void copy_file(const Pending& next, const std::string& opened, Entry entry);
  void make_room(const std::string& path);

  const PathMap& paths_;
  Entries entries_;
  std::vector<std::string> unreadable_;

  std::size_t next_root_ = 0;
  std::vector<Pending> pending_;
  /// The original folder that was last read from.
  std::string entered_;
  Descriptor folder_;
  /// The first copy of each file that has several names, by device and inode.
  std::map<std::pair<dev_t, ino_t>, std::string> linked_;
};

}  // namespace tenter
