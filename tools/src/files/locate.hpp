#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

namespace tenter {

/// `memmem` is linear at worst, which `std::string_view::find` is not.
inline std::size_t locate(std::string_view text, std::string_view needle, std::size_t from = 0) {
  if (needle.empty()) return std::string_view::npos;
  const void* match =
      ::memmem(text.data() + from, text.size() - from, needle.data(), needle.size());
  return match ? static_cast<std::size_t>(static_cast<const char*>(match) - text.data())
               : std::string_view::npos;
}

inline std::size_t line_at(std::string_view text, std::size_t offset) {
  return 1 + static_cast<std::size_t>(std::ranges::count(text.substr(0, offset), '\n'));
}

}  // namespace tenter
