#include "sandbox/repository.hpp"

#include <algorithm>

#include <tenter/io/environment.hpp>

#include "paths/control_files.hpp"
#include "shell/arguments.hpp"
#include "shell/paths.hpp"
#include "shell/programs/read_only.hpp"

namespace tenter {

namespace fs = std::filesystem;

namespace {

bool is_git(const shell::Command& command) {
  return !command.remote && shell::one_of(command.program, "git|git-*|gh|glab|pre-commit");
}

bool changes_with_git(const shell::Command& command) {
  return is_git(command) && !shell::is_read_only(command);
}

}  // namespace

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

fs::path working_tree_around(const fs::path& folder, const fs::path& repository) {
  fs::path at = folder;
  for (std::error_code error; at != repository && !exists(at / ".git", error);)
    at = at.parent_path();
  return at;
}

bool rewrites_working_tree(const shell::Command& command) {
  if (!changes_with_git(command)) return false;
  const shell::Arguments args{command.args};
  if (command.program != "git") return command.program == "pre-commit" || args.fit("* checkout");
  const bool only_branches = args.has("-b|-c") && args.operands().size() == 2;
  if (args.fit("checkout|switch")) return !only_branches;
  if (args.fit("reset")) return args.has("--hard|--merge|--keep");
  return shell::one_of(args.operand(0),
                       "am|apply|bisect|cherry-pick|merge|pull|rebase|restore|revert|stash|"
                       "sparse-checkout|submodule");
}

bool may_stray(const shell::Analysis& analysis) {
  const auto is_evident = [](const shell::Command& command) {
    return command.only_reads || command.transparent || is_git(command) ||
           shell::one_of(command.program, "cat|cd|chmod|cp|ls|mkdir|mv|rm|sed|tee|touch");
  };
  const auto leaves = [&](const shell::FileUse& use) {
    const bool is_gits = !use.by_redirect && use.command != shell::no_command &&
                         is_git(analysis.commands[use.command]);
    return use.changes() && !is_gits && !use.path.starts_with("/dev/") &&
           !(use.located && std::ranges::all_of(use.found, &ResolvedPath::inside_workspace));
  };
  return !analysis.complete || !std::ranges::all_of(analysis.commands, is_evident) ||
         std::ranges::any_of(analysis.files, leaves);
}

bool opens_working_tree(const shell::Analysis& analysis) {
  return std::ranges::any_of(analysis.commands, rewrites_working_tree) ||
         (std::ranges::any_of(analysis.commands, changes_with_git) && !may_stray(analysis));
}

}  // namespace tenter
