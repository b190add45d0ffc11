#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenter {

/// Changed lines, with up to three others around them.
struct Hunk {
  /// Counted from 1.
  std::size_t old_start = 1;
  std::size_t old_lines = 0;
  std::size_t new_start = 1;
  std::size_t new_lines = 0;
  /// Each starts with a blank, `-` or `+`.
  std::vector<std::string> lines;
};

/// Where over 2,000 lines lie between the first change and the last, they make one hunk.
std::vector<Hunk> hunks_between(std::string_view before, std::string_view after);

}  // namespace tenter
