#include <algorithm>
#include <fstream>

#include <tenter/io/environment.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/control_files.hpp>

#include "paths/worktrees.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_git_folders = 512;

/// The path that one of git's one-line files holds after `prefix`; or nothing.
fs::path named_in(const fs::path& file, std::string_view prefix = {}) {
  std::error_code error;
  if (!is_regular_file(file, error)) return {};
  std::array<char, 4096> buffer{};
  std::ifstream{file}.getline(buffer.data(), buffer.size());
  const std::string_view line{buffer.data()};
  if (!line.starts_with(prefix)) return {};
  return fs::canonical(file.parent_path() / line.substr(prefix.size()), error);
}

/// A submodule's name may hold slashes, so the folders on the way are searched too.
void add_submodules(const fs::path& folder, std::vector<fs::path>& found, std::size_t& budget) {
  std::error_code error;
  for (fs::directory_iterator at{folder, error}, end; !error && at != end && budget > 0;
       at.increment(error)) {
    --budget;
    std::error_code missing;
    if (at->is_symlink(missing)) continue;
    const bool is_repository = exists(at->path() / "HEAD", missing);
    if (is_repository) found.push_back(at->path());
    add_submodules(is_repository ? at->path() / "modules" : at->path(), found, budget);
  }
}

fs::path git_folder(const fs::path& root) {
  return shared_git_folder(root).value_or(root / ".git");
}

}  // namespace

bool is_control_file(std::string_view path) {
  const auto is_named = [&](std::string_view name) {
    return path.ends_with(name) && path.substr(0, path.size() - name.size()).ends_with('/');
  };
  if (std::ranges::any_of(settings_files, is_named)) return true;
  return shell::one_of(path,
                       "*/.git/config|*/.git/config.worktree|*/.git/commondir|*/.git/hooks|"
                       "*/.git/hooks/*|*/.git/modules/*/config|*/.git/modules/*/hooks/*");
}

std::optional<fs::path> own_worktree(const fs::path& root) {
  fs::path own = named_in(root / ".git", "gitdir: ");
  // Anyone can write a .git file, so it counts only if the other side points back.
  if (own.parent_path().filename() != "worktrees" || named_in(own / "gitdir") != root / ".git")
    return std::nullopt;
  return own;
}

std::optional<fs::path> shared_git_folder(const fs::path& root) {
  const auto own = own_worktree(root);
  return own ? std::optional{own->parent_path().parent_path()} : std::nullopt;
}

std::vector<fs::path> other_worktrees(const fs::path& root) {
  std::vector<fs::path> records;
  std::error_code error;
  const fs::path folder = git_folder(root) / "worktrees";
  for (fs::directory_iterator at{folder, error}, end; !error && at != end; at.increment(error)) {
    const fs::path worktree = named_in(at->path() / "gitdir");
    if (worktree.empty() || shell::is_within(worktree.native(), root.native())) continue;
    if (records.size() == max_git_folders) return {folder};
    records.push_back(at->path());
  }
  return records;
}

std::optional<fs::path> overfull_modules(const fs::path& root) {
  const fs::path folder = git_folder(root) / "modules";
  std::vector<fs::path> found;
  std::size_t budget = max_git_folders + 1;
  add_submodules(folder, found, budget);
  return budget == 0 ? std::optional{folder} : std::nullopt;
}

std::vector<fs::path> control_paths(const fs::path& root) {
  std::vector<fs::path> paths;
  paths.reserve(settings_files.size() + git_control_files.size());
  for (const std::string_view name : settings_files) paths.push_back(root / name);

  std::vector<fs::path> folders{root / ".git"};
  if (std::error_code missing; is_regular_file(root / ".git", missing)) {
    paths.push_back(root / ".git");
    const auto own = own_worktree(root);
    if (!own) return paths;
    folders = {git_folder(root), *own};
  }
  std::size_t budget = max_git_folders;
  add_submodules(folders.front() / "modules", folders, budget);
  for (const fs::path& folder : folders) {
    for (const std::string_view name : git_control_files) paths.push_back(folder / name);
  }
  return paths;
}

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

}  // namespace tenter
