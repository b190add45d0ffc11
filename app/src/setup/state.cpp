#include "setup/state.hpp"

#include "commands/exit_code.hpp"
#include "settings/settings.hpp"

namespace tenter::app {

std::filesystem::path state_folder(const std::string& flag) {
  if (!flag.empty()) return flag;
  if (const char* variable = std::getenv("TENTER_STATE_DIR"); variable && *variable != '\0')
    return variable;
  auto folder = xdg_folder("XDG_STATE_HOME", ".local/state");
  if (folder.empty())
    throw UsageError{"there is nowhere to keep sessions. Set HOME, or pass --state-dir."};
  return folder;
}

Journal open_journal(const std::filesystem::path& folder) {
  return Journal::sqlite(folder / "journal.db");
}

}  // namespace tenter::app
