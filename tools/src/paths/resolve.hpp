#pragma once

#include <tenter/tools/workspace.hpp>

namespace tenter {

/// With the home folder in place of a leading `~` or `$HOME`.
std::string with_home_expanded(std::string_view path);

/// Lets the tools that read reach `path`, which lies outside its workspace.
inline void open_to_reading(ResolvedPath& path) {
  path.root = "/";
}

inline bool is_opened_to_reading(const ResolvedPath& path) {
  return path.root.native() == "/";
}

}  // namespace tenter
