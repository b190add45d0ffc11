#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include <tenter/io/task.hpp>

namespace tenter {

/// Eight buckets for each power of two, so recording is a few instructions and never allocates.
class LatencyHistogram {
 public:
  void record(Duration duration) {
    ++buckets_[bucket_of(static_cast<std::uint64_t>(std::max(duration, Duration::zero()).count()))];
    ++count_;
    total_ += duration;
    max_ = std::max(max_, duration);
  }

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] Duration total() const { return total_; }
  [[nodiscard]] Duration max() const { return max_; }

  /// The upper edge of the bucket that holds this percentile.
  [[nodiscard]] Duration percentile(unsigned percent) const;

 private:
  static constexpr std::uint64_t steps = 8;

  static constexpr std::size_t bucket_of(std::uint64_t ticks) {
    const auto shift = static_cast<unsigned>(std::bit_width(ticks / (2 * steps)));
    return shift * steps + (ticks >> shift);
  }

  std::array<std::uint64_t, 64 * steps> buckets_{};
  std::uint64_t count_ = 0;
  Duration total_{};
  Duration max_{};
};

}  // namespace tenter
