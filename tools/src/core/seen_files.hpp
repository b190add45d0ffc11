#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenter {

/// The version of a file that a session last read, or that its own calls made of that.
struct SeenFile {
  /// Absolute, and free of symlinks.
  std::string path;
  /// Empty if there was no file that could be read.
  std::string digest;
  /// After someone else's change: the first line that the model has yet to read again, or 0; and
  /// the step in which it read the last.
  std::int64_t unread_from = 0;
  int reread_at = 0;
  /// The session made the file, and nobody else has changed it.
  bool created = false;

  friend bool operator==(const SeenFile&, const SeenFile&) = default;
};

/// A file as a call wrote it, before a formatter or another `after_tool` hook changed it.
struct UnformattedFile {
  std::string path;
  std::string content;
  int step = 0;
  /// Of the file as the hooks left it.
  std::string digest;
};

/// The files that one session has seen. Any thread may use it.
class SeenFiles {
 public:
  [[nodiscard]] std::optional<SeenFile> find(const std::string& path) const;
  [[nodiscard]] std::vector<SeenFile> all() const;
  [[nodiscard]] bool empty() const;

  /// Takes effect at once, and waits for the next record of that call.
  void update(const std::string& call_id, SeenFile file);
  std::vector<SeenFile> take_updates(std::string_view call_id);
  /// From a record.
  void restore(const std::vector<SeenFile>& files);

  /// What `SeenFile::digest` would be now. Blocks.
  std::string digest_of(const std::string& path);

  /// These are in no record, and are needed only until their step ends.
  void keep_unformatted(UnformattedFile file);
  [[nodiscard]] std::optional<UnformattedFile> find_unformatted(const std::string& path) const;
  void drop_unformatted();

 private:
  /// Saves reading a file again while its size and times stay the same.
  struct CachedDigest {
    std::string status;
    std::string digest;
  };

  mutable std::mutex mutex_;
  std::map<std::string, SeenFile> files_;
  std::map<std::string, CachedDigest> digests_;
  std::vector<std::pair<std::string, SeenFile>> updates_;
  std::vector<UnformattedFile> unformatted_;
};

}  // namespace tenter
