#pragma once

#include <filesystem>
#include <string>

// These block.

namespace tenter {

/// What stands at a path at one moment.
struct KeptFile {
  enum class Kind { absent, file, symlink, other };

  Kind kind = Kind::absent;
  /// A file's bytes, or a symlink's target.
  std::string content;
  unsigned mode = 0;
  /// False if it was too large or could not be read. `content` then only tells whether it changed.
  bool is_whole = true;

  bool operator==(const KeptFile&) const = default;

  /// Follows no symlink, not even one on the way. `budget` is the bytes that may still be kept.
  static KeptFile read(const std::filesystem::path& path, std::size_t& budget);

  /// Whatever is in the way moves to `displaced`. Returns whether something was. Throws.
  [[nodiscard]] bool put_back(const std::filesystem::path& path,
                              const std::filesystem::path& displaced) const;
};

}  // namespace tenter
