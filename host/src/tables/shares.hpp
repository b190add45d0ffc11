#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

// Who gets how much of the work that is queued.

namespace tenter {

struct Load {
  /// 0 for a node that is draining.
  std::int64_t places = 0;
  std::int64_t taken = 0;
};

/// A tenant that has sessions queued.
struct Demand {
  std::string tenant;
  /// On all nodes.
  std::int64_t running = 0;
  /// As many as its limit lets start.
  std::int64_t ready = 0;
  /// How long its next one has waited.
  std::int64_t microseconds = 0;
};

/// How many of `work` sessions this node gets, if each goes to whichever node is least full.
std::int64_t own_share(std::int64_t work, Load own, std::vector<Load> others);

/// How many places each gets, if each place goes to the tenant that has the fewest, and among
/// equals to the one that has waited longest.
std::vector<std::int64_t> tenants_shares(std::int64_t places, std::span<const Demand> demands);

}  // namespace tenter
