#pragma once

#include <cstdint>
#include <string>

namespace tenter {

/// What one compaction did.
struct Compaction {
  /// `auto`, or `manual` for a call of `compact`.
  std::string trigger;
  /// Estimates of the next request's size.
  std::int64_t tokens_before = 0;
  std::int64_t tokens_after = 0;
  /// Empty if shortening tool output was enough.
  std::string summary;
};

}  // namespace tenter
