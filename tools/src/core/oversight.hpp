#pragma once

// TRANSITIONAL: include what this does instead.
#include <tenter/tools/guard.hpp>

namespace tenter {
inline const shell::Analysis& analysis_of(const Invocation& call) {
  return call.parsed_command();
}
inline std::filesystem::path root_of(const Invocation& call) {
  return call.workspace();
}
inline std::vector<shell::FileUse> file_uses_of(const Invocation& call) {
  return call.file_uses();
}
inline void add_veil(const Invocation& call, HiddenFiles files) {
  hide_files(call, std::move(files));
}
}  // namespace tenter
