#include "snapshots/path_kinds.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <ranges>
#include <span>

#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>

#include "git/index.hpp"
#include "posix/regular_file.hpp"
#include "snapshots/file_state.hpp"
#include "snapshots/git_paths.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_rule_file_bytes = std::size_t{1} << 20U;
/// More of them in one pattern would make matching slow, and nobody writes more.
constexpr std::ptrdiff_t max_double_stars = 4;

/// Only tools make folders of these names.
constexpr std::string_view tool_folders =
    "node_modules|__pycache__|.venv|.tox|.nox|.mypy_cache|.pytest_cache|.ruff_cache|.hypothesis|"
    "*.egg-info|.gradle|.next|.nuxt|.svelte-kit|.turbo|.parcel-cache|.angular|.nyc_output|"
    "bower_components|.dart_tool|.zig-cache|.stack-work|dist-newstyle|CMakeFiles|autom4te.cache";
/// These count if git ignores them.
constexpr std::string_view output_folders =
    "build|build-*|build_*|_build|.build|cmake-build-*|dist|target|out|bin|obj|lib|es|esm|cjs|"
    "vendor|deps|.deps|.libs|venv|coverage|htmlcov|.cache|.output|_site|Pods|zig-out|.terraform";
/// These, and those above, count if they hold a marker. Under any name, a marker would let a
/// command take the user's own folders out of the guards' sight.
constexpr std::string_view marked_folders =
    "env|env-*|env_*|env3*|.env|*venv*|*-env|*_env|*build*|*cache*|target*|debug|release";
/// A tool leaves one of these in a folder that it has made.
constexpr std::array markers{"/CACHEDIR.TAG", "/pyvenv.cfg", "/CMakeCache.txt", "/meson-private"};
/// An in-source build leaves its markers beside one of these.
constexpr std::array source_markers{"/CMakeLists.txt", "/.git"};

std::vector<std::string> parts_of(std::string_view path) {
  std::vector<std::string> parts;
  while (!path.empty()) parts.emplace_back(take_field(path, "/"));
  return parts;
}

bool fits(std::span<const std::string> pattern, std::span<const std::string> path) {
  if (pattern.empty() || path.empty()) return pattern.empty() && path.empty();
  if (pattern.front() == "**")
    return pattern.size() == 1 || fits(pattern.subspan(1), path) || fits(pattern, path.subspan(1));
  return ::fnmatch(pattern.front().c_str(), path.front().c_str(), 0) == 0 &&
         fits(pattern.subspan(1), path.subspan(1));
}

}  // namespace

PathKinds::PathKinds(std::string workspace, View view)
    : workspace_{std::move(workspace)}, view_{std::move(view)} {}

PathKinds::Kind PathKinds::of(const std::string& path, bool is_folder) {
  if (is_folder) return folder_at(path).kind;
  const Folder& folder = folder_at(std::string{parent_of(path)});
  if (folder.kind.generated > 0 || is_git_path(path)) return folder.kind;
  return {is_ignored_in(folder, path, false) && !is_tracked(folder, path)};
}

const PathKinds::Folder& PathKinds::folder_at(const std::string& path) {
  if (const auto known = folders_.find(path); known != folders_.end()) return known->second;
  Folder folder{path};
  const bool holds_workspace = path.empty() || shell::is_within(workspace_, path);
  if (!path.empty() && !(holds_workspace && has(path + "/.git")))
    folder.parent = &folder_at(std::string{parent_of(path)});

  if (folder.parent && (folder.parent->kind.generated > 0 || is_git_path(path + '/'))) {
    if (folder.parent->kind.generated > 0) folder.kind = folder.parent->kind;
    return folders_.emplace(path, std::move(folder)).first->second;
  }
  if (folder.parent) folder.kind.ignored = is_ignored_in(*folder.parent, path, true);
  if (!holds_workspace && is_generated(*folder.parent, path, folder.kind.ignored)) {
    folder.kind.generated = path.size();
  } else if (has(path + "/.git") || (holds_workspace && folder.kind.ignored)) {
    // Neither a nested repository, nor a workspace that is ignored as a whole, obeys the rules
    // above it.
    folder = {path};
    add_rules(folder, git_folder_of(path) / "info/exclude");
  }
  // Outside a repository, a file above the workspace has no say.
  if (!top_of(folder).empty() || shell::is_within(path, workspace_))
    add_rules(folder, path + "/.gitignore");
  return folders_.emplace(path, std::move(folder)).first->second;
}

bool PathKinds::has(const std::string& path) const {
  return lstat_of(view_ ? view_(path) : path).st_mode != 0;
}

void PathKinds::add_rules(Folder& folder, const std::string& file) const {
  const std::string text = read_regular_file(view_ ? view_(file) : file, max_rule_file_bytes);
  for (std::string_view line : lines_of(without_bom(text))) {
    line = line.substr(0, line.find_last_not_of(" \r") + 1);
    if (line.empty() || line.starts_with('#')) continue;
    Rule rule{.is_negated = line.starts_with('!'), .only_folders = line.ends_with('/')};
    if (rule.is_negated) line.remove_prefix(1);
    if (rule.only_folders) line.remove_suffix(1);
    rule.is_anchored = shell::holds(line, '/');
    rule.parts = parts_of(line.substr(line.starts_with('/') ? 1 : 0));
    if (std::ranges::count(rule.parts, "**") <= max_double_stars)
      folder.rules.push_back(std::move(rule));
  }
}

bool PathKinds::is_ignored_in(const Folder& folder, const std::string& path, bool is_folder) {
  if (folder.kind.ignored) return true;
  for (const Folder* above = &folder; above; above = above->parent) {
    if (above->rules.empty()) continue;
    const auto parts = parts_of(std::string_view{path}.substr(above->path.size() + 1));
    for (const Rule& rule : above->rules | std::views::reverse) {
      const std::span<const std::string> subject = parts;
      if ((is_folder || !rule.only_folders) &&
          fits(rule.parts, rule.is_anchored ? subject : subject.last(1)))
        return !rule.is_negated;
    }
  }
  return false;
}

bool PathKinds::is_generated(const Folder& parent, const std::string& path, bool is_ignored) {
  const std::string_view name = shell::base_name(path);
  const auto holds = [&](const char* file) { return has(path + file); };
  if (shell::one_of(name, tool_folders)) {
    if (is_ignored) return true;
  } else if (shell::one_of(name, output_folders)) {
    if (!is_ignored && std::ranges::none_of(markers, holds)) return false;
  } else if (!shell::one_of(name, marked_folders) || std::ranges::none_of(markers, holds)) {
    return false;
  }
  std::string_view relative = path;
  return std::ranges::none_of(source_markers, holds) &&
         !index_for(parent, relative).tracks_in(relative);
}

bool PathKinds::is_tracked(const Folder& folder, std::string_view path) {
  const std::string& top = top_of(folder);
  if (!top.empty() && quick_looks_left_ > 0) {
    --quick_looks_left_;
    if (!may_track(top, path.substr(top.size() + 1))) return false;
  }
  const GitIndex& index = index_for(folder, path);
  return index.find(path) != nullptr;
}

const std::string& PathKinds::top_of(const Folder& folder) {
  const Folder* top = &folder;
  while (top->parent) top = top->parent;
  return top->path;
}

const GitIndex& PathKinds::index_for(const Folder& folder, std::string_view& path) {
  const std::string& top = top_of(folder);
  path.remove_prefix(top.size() + 1);
  const auto [index, is_new] = indexes_.try_emplace(top);
  if (is_new && !top.empty()) index->second = GitIndex::of(top);
  return index->second;
}

}  // namespace tenter
