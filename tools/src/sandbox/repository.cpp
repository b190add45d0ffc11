#include "sandbox/repository.hpp"

#include <algorithm>

#include "paths/control_files.hpp"
#include "process/environment.hpp"
#include "shell/paths.hpp"
#include "shell/programs/read_only.hpp"

namespace tenter {

namespace fs = std::filesystem;

std::optional<fs::path> repository_above(const fs::path& folder) {
  std::error_code error;
  const fs::path home = fs::weakly_canonical(home_folder(), error);
  for (fs::path at = folder; at.has_relative_path() && at != "/tmp"; at = at.parent_path()) {
    if (shell::is_within(home.native(), at.native())) break;
    const fs::file_status git = symlink_status(at / ".git", error);
    // The `.git` file of a submodule leads into the repository further up.
    if (!exists(git) || (is_regular_file(git) && !own_worktree(at))) continue;
    const bool is_repository = is_regular_file(git) || exists(at / ".git/HEAD", error);
    if (at == folder || is_symlink(git) || !is_repository) break;
    return at;
  }
  return std::nullopt;
}

std::vector<fs::path> reachable_control_paths(const fs::path& workspace) {
  std::vector<fs::path> paths = control_paths(workspace);
  const fs::path root = repository_above(workspace).value_or(workspace);
  for (fs::path folder = workspace; folder != root;) {
    folder = folder.parent_path();
    std::ranges::move(control_paths(folder), std::back_inserter(paths));
  }
  return paths;
}

bool changes_with_git(const shell::Analysis& analysis) {
  return std::ranges::any_of(analysis.commands, [](const shell::Command& command) {
    return !command.remote && shell::one_of(command.program, "git|git-*|gh|glab|pre-commit") &&
           !shell::is_read_only(command);
  });
}

}  // namespace tenter
