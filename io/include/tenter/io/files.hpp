#pragma once

#include <cerrno>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace tenter {

/// Throws `std::system_error`, whose message reads "`action`: cause".
[[noreturn]] void throw_errno(std::string_view action, int error = errno);

/// Owns a file descriptor. Its reads and writes block, so they belong off the loop.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int descriptor) : descriptor_{descriptor} {}
  Descriptor(Descriptor&& other) noexcept : descriptor_{other.release()} {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return descriptor_ >= 0; }
  [[nodiscard]] int get() const { return descriptor_; }
  [[nodiscard]] int release() { return std::exchange(descriptor_, -1); }

  /// The part of `buffer` that was filled; empty at the end of the file.
  [[nodiscard]] std::string_view read_some(std::span<char> buffer) const;

  /// Reads to the end, or to just past `limit` so that the caller can tell.
  [[nodiscard]] std::string read_all(std::size_t limit) const;

  /// Consumes `bytes` as they are written, so what a failure left over is known.
  void write_all(std::string_view& bytes) const;

 private:
  int descriptor_ = -1;
};

/// Creates whatever is missing of `folder`, an absolute path, for its owner alone. Blocks.
void create_private_folders(const std::filesystem::path& folder);

/// Opens `file` for writing, creating it and its folders for their owner alone. Blocks.
Descriptor open_private_file(const std::filesystem::path& file, int flags);

/// Of a `timespec` or a `statx_timestamp`.
std::int64_t nanoseconds_of(const auto& time) {
  return std::int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

/// The clock that the kernel stamps files with, in nanoseconds.
inline std::int64_t file_clock_now() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return nanoseconds_of(now);
}

}  // namespace tenter
