#pragma once

#include <algorithm>
#include <cctype>
#include <string_view>

namespace tenter {

/// Whether every model API accepts it as a tool's name or a call's id.
inline bool is_portable_name(std::string_view name) {
  return !name.empty() && name.size() <= 64 && std::ranges::all_of(name, [](unsigned char c) {
    return c < 0x80 && (std::isalnum(c) != 0 || c == '_' || c == '-');
  });
}

}  // namespace tenter
