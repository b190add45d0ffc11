#include "fork/git_pointers.hpp"

#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>

#include "snapshots/git_paths.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

/// Where in the fork `target` leads, which the file `path` names.
std::optional<std::string> destination_of(const TreeCopy& tree, const std::string& path,
                                          std::string_view target) {
  const PathMap& paths = tree.paths();
  const fs::path real = (paths.origin_of(path).parent_path() / target / "").lexically_normal();
  return paths.in_fork(real.parent_path().native());
}

/// From the folder of the file `path`, so that the fork can be renamed.
std::string way_to(const std::string& target, const std::string& path) {
  return ("/" / fs::path{target}).lexically_relative("/" / fs::path{parent_of(path)});
}

/// Returns whether it still has a repository.
bool redirect_working_tree(TreeCopy& tree, const std::string& path) {
  const std::string text = S_ISLNK(tree.at(path).mode)
                               ? "gitdir: " + fs::read_symlink(tree.real_path(path)).native()
                               : tree.read(path);
  std::string_view target = text;
  if (take_field(target, " ") != "gitdir:") return true;
  target = trimmed(target);
  // A symlink has been relocated already.
  if (shell::is_within(target, tree.paths().destination().native())) return true;
  const auto folder = destination_of(tree, path, target);
  if (!folder) {
    tree.remove(path);
  } else if (const std::string way = way_to(*folder, path); way != target) {
    tree.write(path, fmt::format("gitdir: {}\n", way));
  }
  return folder.has_value();
}

/// `git worktree remove` would delete a worktree of the original's.
void redirect_worktree_entry(TreeCopy& tree, const std::string& path) {
  const std::string text = tree.read(path);
  const auto pointer = destination_of(tree, path, trimmed(text));
  if (!pointer) tree.remove(std::string{parent_of(path)});
  if (pointer && text.starts_with('/')) tree.write(path, tree.real_path(*pointer) + '\n');
}

void redirect_config(TreeCopy& tree, const std::string& path) {
  const std::string text = tree.read(path);
  const bool is_outer = parent_of(path) == ".git" && tree.paths().has_outer_repository();
  std::string changed;
  for (const std::string_view line : lines_of(text)) {
    std::string_view value = line;
    const std::string_view key = trimmed(take_field(value, "="));
    value = trimmed(value);
    if (value.starts_with('"') && value.ends_with('"')) value = value.substr(1, value.size() - 2);
    std::string wanted{value};
    if (key == "worktree") {
      const auto folder = destination_of(tree, path, value);
      if (!folder || is_outer) continue;
      wanted = way_to(*folder, path);
    } else if (key == "bare" && is_outer) {
      wanted = "false";
    } else if (value.starts_with('/')) {
      wanted = tree.paths().relocated(value);
    }
    changed +=
        wanted == value ? fmt::format("{}\n", line) : fmt::format("\t{} = {:?}\n", key, wanted);
  }
  if (trimmed(changed) != trimmed(text)) tree.write(path, changed);
}

}  // namespace

bool is_git_pointer(std::string_view path, std::uint32_t mode) {
  return mode != 0 && !S_ISDIR(mode) &&
         (shell::base_name(path) == ".git" || (shell::base_name(path) == "gitdir" &&
                                               parent_of(parent_of(path)).ends_with("/worktrees")));
}

std::vector<std::string> redirect_git_pointers(TreeCopy& tree) {
  std::vector<std::string> detached;
  for (const std::string& path : tree.paths_inside("")) {
    if (is_git_path(path, "config|config.worktree")) redirect_config(tree, path);
    if (!is_git_pointer(path, tree.at(path).mode)) continue;
    if (shell::base_name(path) != ".git") {
      redirect_worktree_entry(tree, path);
    } else if (!redirect_working_tree(tree, path)) {
      detached.push_back(path);
    }
  }
  return detached;
}

}  // namespace tenter
