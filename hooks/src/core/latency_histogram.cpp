#include "core/latency_histogram.hpp"

namespace tenter {

Duration LatencyHistogram::percentile(unsigned percent) const {
  const std::uint64_t rank = (count_ * percent + 99) / 100;
  std::size_t bucket = 0;
  for (std::uint64_t seen = buckets_[0]; seen < rank; seen += buckets_[bucket]) ++bucket;

  const std::uint64_t shift = std::max<std::uint64_t>(bucket / steps, 1) - 1;
  const std::uint64_t upper_edge = ((bucket - shift * steps + 1) << shift) - 1;
  return std::min(Duration{static_cast<Duration::rep>(upper_edge)}, max_);
}

}  // namespace tenter
