#include "posix/user_folders.hpp"

#include <cstdlib>

namespace tenter {

namespace fs = std::filesystem;

fs::path home_path() {
  const char* home = std::getenv("HOME");
  return home && *home == '/' ? home : "";
}

fs::path xdg_folder(const char* variable, const char* under_home) {
  // The XDG specification has a relative path ignored.
  const char* base = std::getenv(variable);
  if (base && *base == '/') return fs::path{base} / "tenter";
  return home_path().empty() ? fs::path{} : home_path() / under_home / "tenter";
}

fs::path find_state_folder(const fs::path& given) {
  if (!given.empty()) return given;
  const char* variable = std::getenv("TENTER_STATE_DIR");
  return variable && *variable != '\0' ? variable : xdg_folder("XDG_STATE_HOME", ".local/state");
}

}  // namespace tenter
