#include "fork/path_map.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/git.hpp>

#include "git/index.hpp"
#include "posix/regular_file.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

/// What all worktrees of a repository share, as in gitrepository-layout(5).
constexpr std::array shared_names{"config",  "hooks",       "info", "lfs",      "logs/refs",
                                  "objects", "packed-refs", "refs", "rr-cache", "shallow"};

std::string_view below(std::string_view path, std::string_view folder) {
  return folder.empty() ? path : path.substr(std::min(folder.size() + 1, path.size()));
}

}  // namespace

PathMap::PathMap(fs::path source, fs::path destination, std::vector<std::string> excluded,
                 Reach reach)
    : source_{std::move(source)},
      destination_{std::move(destination)},
      excluded_{std::move(excluded)},
      reach_{reach},
      roots_{{source_, ""}} {
  // A state folder may hold the workspace.
  std::erase_if(excluded_,
                [&](const std::string& path) { return shell::is_within(source_.native(), path); });
  if (reach == Reach::workspace) return;
  std::error_code missing;
  const fs::path git_folder = canonical(git_folder_of(source_), missing);
  if (missing || in_fork(git_folder.native())) return;
  // Any command can write a `.git` file, so it counts only if the other side points back.
  if (equivalent(working_tree_for(git_folder), source_, missing)) add_repository(git_folder);
}

void PathMap::add_repository(const fs::path& git_folder) {
  excluded_.insert(excluded_.end(), {source_ / ".git", git_folder / "commondir",
                                     git_folder / "gitdir", git_folder / "locked"});
  roots_.push_back({git_folder, ".git"});
  const std::string pointer = read_regular_file(git_folder / "commondir", PATH_MAX);
  if (pointer.empty()) return;
  const fs::path common = canonical(git_folder / trimmed(pointer));
  for (const char* name : shared_names) roots_.push_back({common / name, joined(".git", name)});
}

std::optional<std::string> PathMap::in_fork(std::string_view real) const {
  const auto holds = [&](const std::string& folder) { return shell::is_within(real, folder); };
  if (std::ranges::any_of(excluded_, holds)) return std::nullopt;
  for (const Root& root : roots_ | std::views::reverse) {
    if (holds(root.real)) return joined(root.path, below(real, root.real));
  }
  return std::nullopt;
}

fs::path PathMap::origin_of(std::string_view path) const {
  const auto root = std::find_if(roots_.rbegin(), roots_.rend(), [&](const Root& one) {
    return one.path.empty() || shell::is_within(path, one.path);
  });
  return joined(root->real, below(path, root->path));
}

std::string PathMap::relocated(std::string_view real) const {
  const auto path = in_fork(real);
  return path ? joined(destination_.native(), *path) : std::string{real};
}

std::string joined(std::string_view folder, std::string_view name) {
  return fmt::format("{}{}{}", folder, folder.empty() || name.empty() ? "" : "/", name);
}

}  // namespace tenter
