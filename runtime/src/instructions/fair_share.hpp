#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace tenter {

/// The largest cap under which `sizes` sum to at most `total`. The small ones stay whole.
inline std::size_t fair_share(std::vector<std::size_t> sizes, std::size_t total) {
  std::ranges::sort(sizes);
  std::size_t left = total;
  for (std::size_t sharing = sizes.size(); const std::size_t size : sizes) {
    if (size > left / sharing) return left / sharing;
    left -= size;
    --sharing;
  }
  return total;
}

}  // namespace tenter
