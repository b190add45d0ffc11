#pragma once

#include <filesystem>

namespace tenter {

/// Empty if `HOME` does not name one.
std::filesystem::path home_path();

/// `tenter/` under an XDG base directory; empty if neither `variable` nor `HOME` says where.
std::filesystem::path xdg_folder(const char* variable, const char* under_home);

/// `given`, then `TENTER_STATE_DIR`, then `tenter/` under the XDG state directory; or empty.
std::filesystem::path find_state_folder(const std::filesystem::path& given);

inline std::filesystem::path signing_keys_in(const std::filesystem::path& state) {
  return state / "journal-keys";
}

}  // namespace tenter
