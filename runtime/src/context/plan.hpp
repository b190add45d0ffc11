#pragma once

#include <cstddef>
#include <vector>

#include "context/token_gauge.hpp"

namespace tenter {

enum class Occasion { nearly_full, overflow, manual };

/// What a compaction will do to a window.
struct Plan {
  std::vector<PinnedText> pinned;
  /// The positions of the prompts whose images last, oldest first.
  std::vector<std::size_t> pinned_images;
  std::vector<record::Cut> cuts;
  /// The index of the first message that stays; 0 if no summary is needed. It is a reply or the
  /// window's end, so no call is parted from its result.
  std::size_t kept_from = 0;
  double summary_weight = 0;

  [[nodiscard]] bool empty() const { return cuts.empty() && kept_from == 0; }
};

/// Aims at a little over half of `limit`, so that the cached prefix lasts for many steps.
Plan plan_compaction(History history, const Window& window, const TokenGauge& gauge, double limit,
                     Occasion occasion);

}  // namespace tenter
