#pragma once

#include <string>
#include <vector>

#include <tenter/tools/workspace.hpp>

namespace tenter {

/// What one call would do, as its tool declares it. Guards judge this rather than the tool's name,
/// so they cover tools that they have never heard of. `Effects{}` declares none.
struct Effects {
  std::vector<ResolvedPath> reads;
  std::vector<ResolvedPath> writes;
  /// Shell commands.
  std::vector<std::string> commands;
  /// The call may do more than is listed.
  bool unknown = false;

  [[nodiscard]] bool may_write() const { return unknown || !writes.empty() || !commands.empty(); }
};

}  // namespace tenter
