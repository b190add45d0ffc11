#include "settings/folders.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "input/usage_error.hpp"

namespace tenter {

namespace fs = std::filesystem;

fs::path repository_around(const fs::path& folder) {
  std::error_code missing;
  const fs::path home = weakly_canonical(home_path(), missing);
  for (fs::path at = folder; at.has_relative_path() && at != home; at = at.parent_path()) {
    if (std::error_code hidden; exists(at / ".git", hidden)) return at;
  }
  return folder;
}

std::vector<fs::path> settings_folders(const fs::path& workspace) {
  const auto owner_of = [](const fs::path& path) {
    struct stat status{};
    return ::lstat(path.c_str(), &status) == 0 ? status.st_uid : ::geteuid();
  };
  std::vector folders{workspace};
  const fs::path top = repository_around(workspace);
  if (top == workspace) return folders;
  // Anyone can make /tmp/.git.
  if (const uid_t owner = owner_of(top / ".git");
      owner != ::geteuid() && owner != owner_of(workspace) && owner != owner_of(top))
    return folders;
  while (folders.front() != top) folders.insert(folders.begin(), folders.front().parent_path());
  return folders;
}

fs::path claude_folder() {
  if (const char* named = std::getenv("CLAUDE_CONFIG_DIR"); named && *named == '/') return named;
  return home_path().empty() ? fs::path{} : home_path() / ".claude";
}

std::string with_home(const std::string& path) {
  const bool starts_at_home = (path == "~" || path.starts_with("~/")) && !home_path().empty();
  return starts_at_home ? home_path().string() + path.substr(1) : path;
}

fs::path state_folder(const fs::path& given) {
  fs::path folder = find_state_folder(given);
  if (folder.empty())
    throw UsageError{"there is nowhere to keep sessions. Set HOME, or pass --state-dir."};
  return folder;
}

fs::path workspace_named(const std::string& flag) {
  const auto real = weakly_canonical(fs::absolute(flag.empty() ? "." : flag));
  return real.has_filename() ? real : real.parent_path();
}

}  // namespace tenter
