#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

struct archive;
struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's name

namespace tenter::app {

struct TarEntry {
  /// As the archive spells it.
  std::string path;
  /// As `st_mode`.
  unsigned mode = 0;
  std::uint64_t size = 0;
  /// In nanoseconds.
  std::int64_t modified = 0;
  /// A symlink's target, or the earlier entry that a hard link stands for.
  std::string target;
  bool is_hard_link = false;
};

/// Reads a tar file, plain or gzipped. Its functions block. They throw `std::invalid_argument` for
/// one that is damaged or cut short, and 413 once it has given more than `max_bytes`.
///
/// zlib takes off the gzip: libarchive would not check its checksum, and would go on to unpack
/// gzip within gzip with no limit.
class TarReader {
 public:
  TarReader(const std::filesystem::path& file, std::uint64_t max_bytes);
  TarReader(const TarReader&) = delete;
  TarReader& operator=(const TarReader&) = delete;
  ~TarReader() = default;

  /// Nothing at the end, once all of the file has been found intact.
  std::optional<TarEntry> next();
  /// Of the present entry's bytes; empty at their end.
  std::string_view read_some(std::span<char> buffer);

 private:
  /// Into `block_`. Negative for a failure, which it must not throw through libarchive.
  int inflate();
  void require_whole();
  [[noreturn]] void fail() const;

  std::uint64_t max_bytes_;
  std::uint64_t inflated_bytes_ = 0;
  bool is_gzip_damaged_ = false;
  std::vector<char> block_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> gzip_;
  std::unique_ptr<archive, int (*)(archive*)> tar_;
};

/// The 413 for an archive that unpacks to too much.
[[noreturn]] void throw_unpacks_past(std::uint64_t max_bytes);

}  // namespace tenter::app
