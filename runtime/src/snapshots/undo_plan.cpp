#include "snapshots/undo_plan.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/text.hpp>
#include <tenter/shell/paths.hpp>

#include "snapshots/git_paths.hpp"
#include "snapshots/transaction.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_named_files = 50;
constexpr std::string_view was_dropped =
    "its earlier content is no longer kept, because the snapshots reached their size limit or the "
    "disk was full";
/// Together they say what is checked out and staged, so they go back together or not at all.
constexpr std::string_view git_state = "HEAD|index|packed-refs|refs/heads/*|refs/stash";

class UndoPlanner {
 public:
  UndoPlanner(Store& store, std::span<const NetChange> changes, bool force, UndoReport& report)
      : store_{store}, changes_{changes}, force_{force}, report_{report}, folders_{store} {}

  FileChanges plan() && {
    for (const NetChange& change : changes_) survey(change);
    for (const NetChange& change : changes_) consider(change);
    return std::move(back_);
  }

 private:
  [[nodiscard]] bool is_in(const FileChange& change, const FileState& state) {
    if (!folders_.obstacle_to(change.path).empty()) return !state.exists();
    return store_.matches(store_.real_path(change.path), state);
  }

  /// Finds the repositories and the generated folders that must stay as a whole.
  void survey(const NetChange& change) {
    if (change.is_replaceable() && change.before.is_saved() && !store_.has(change.before))
      spared_.emplace(reported_name(change), was_dropped);
    if (change.is_replaceable() || !is_git_path(change.path, git_state)) return;
    const std::string name = reported_name(change);
    if (is_git_path(change.path, "HEAD|refs/heads/*")) moved_repositories_.insert(name);
    if (!force_ && !is_in(change, change.before) &&
        (change.interleaved || !is_in(change, change.after) || has_others_references(change)))
      spared_.emplace(name, "someone else has changed its branches or its index since");
  }

  /// Whether this is the `HEAD` of a repository that would go, with a branch or tag of the user's.
  [[nodiscard]] bool has_others_references(const FileChange& change) const {
    if (change.before.exists() || !is_git_path(change.path, "HEAD")) return false;
    const std::string folder{parent_of(store_.real_path(change.path))};
    std::error_code missing;
    const std::filesystem::recursive_directory_iterator references{folder + "/refs", missing};
    return std::ranges::any_of(references, [&](const std::filesystem::directory_entry& entry) {
      const std::string path = store_.relative_path(entry.path());
      return entry.is_regular_file() && is_git_path(path, "refs/heads/*|refs/tags/*|refs/stash") &&
             !std::ranges::binary_search(changes_, path, {}, &FileChange::path);
    });
  }

  /// Without its branch, a working tree's files would be those of one branch on another.
  [[nodiscard]] bool is_in_spared_tree(std::string_view path) const {
    return std::ranges::any_of(moved_repositories_, [&](const std::string& name) {
      const std::string_view tree = parent_of(std::string_view{name}.substr(0, name.size() - 1));
      return spared_.contains(name) &&
             (tree.empty() || is_above_workspace(tree) || shell::is_within(path, tree));
    });
  }

  /// Another commit may need it, and it harms nothing, unless the whole repository goes.
  [[nodiscard]] bool is_kept_object(const FileChange& change) const {
    if (!is_git_path(change.path, "objects/*|lfs/objects/*")) return false;
    const std::string objects = std::string{split_git_path(change.path)->folder} + "/objects";
    const auto folder = std::ranges::lower_bound(changes_, objects, {}, &FileChange::path);
    const bool goes =
        folder != changes_.end() && folder->path == objects && !folder->before.exists();
    return !goes && change.after.exists();
  }

  /// Why a path must stay as it is; empty if it need not.
  std::string_view objection_to(const NetChange& change) {
    if (const auto spared = spared_.find(reported_name(change)); spared != spared_.end())
      return spared->second;
    if (is_in_spared_tree(change.path)) return "its branch cannot be put back";
    if (change.is_replaceable() && (!change.before.is_saved() || !change.after.is_saved()))
      return "it is a dependency or build folder, which is kept only for sandboxed commands";
    if (!change.before.is_saved()) return "its earlier content could not be read or was not saved";
    const std::string_view obstacle = folders_.obstacle_to(change.path);
    if (!obstacle.empty() &&
        !std::ranges::binary_search(back_, obstacle, std::less{}, &FileChange::path))
      return "someone else has replaced its folder";
    if (force_) return {};
    if (!is_in(change, change.after)) return "someone else has changed it since";
    if (change.interleaved) return "someone else changed it between the session's calls";
    return change.late ? "someone else may have changed it before it was recorded" : "";
  }

  void consider(const NetChange& change) {
    if (is_kept_object(change) || is_in(change, change.before)) return;
    if (const std::string_view objection = objection_to(change); !objection.empty()) {
      // Any `git fetch` or `git status` writes to git's logs and the like.
      if (!is_git_path(change.path + '/') || is_git_path(change.path, git_state))
        tell(report_.left_alone, change, objection);
      return;
    }
    if (!store_.has(change.before)) return tell(report_.failed, change, was_dropped);
    if (!folders_.obstacle_to(change.path).empty())
      return back_.push_back(reverse_of(change, {}, {}));

    const std::string real = store_.real_path(change.path);
    const struct stat status = lstat_of(real);
    const Naming naming = naming_of(change, static_cast<std::uint64_t>(status.st_size));
    FileState now = store_.save(real, naming, Store::Keep::link);
    if (!store_.has(now) && !is_in(change, change.after))
      return tell(report_.left_alone, change,
                  "it cannot be kept, so the undo could not be taken back");
    back_.push_back(reverse_of(change, std::move(now), status));
  }

  void tell(std::vector<UndoReport::LeftAlone>& list, const FileChange& change,
            std::string_view reason) {
    if (std::string name = reported_name(change); told_.insert(name).second)
      list.push_back({std::move(name), std::string{reason}});
  }

  Store& store_;
  std::span<const NetChange> changes_;
  bool force_;
  UndoReport& report_;
  FolderCheck folders_;
  /// By `reported_name`, with the reason.
  std::map<std::string, std::string_view> spared_;
  /// Those in which the session committed or switched branches.
  std::set<std::string> moved_repositories_;
  std::set<std::string> told_;
  FileChanges back_;
};

}  // namespace

FileChanges plan_undo(Store& store, std::span<const NetChange> changes, bool force,
                      UndoReport& report) {
  return UndoPlanner{store, changes, force, report}.plan();
}

std::string names_of(std::span<const std::string> paths) {
  const auto named = paths.first(std::min(paths.size(), max_named_files));
  return to_utf8(fmt::format(
      "{}{}", fmt::join(named, ", "),
      named.size() < paths.size() ? fmt::format(" and {} more", paths.size() - named.size()) : ""));
}

std::string reported_name(const FileChange& change) {
  if (change.is_replaceable()) return std::string{change.generated_folder()} + '/';
  const std::string path = '/' + change.path + '/';
  const auto git = path.find("/.git/");
  const bool is_pointer = git + 6 == path.size() && !change.is_only_folder();
  return git == std::string::npos || is_pointer ? change.path : path.substr(1, git + 5);
}

}  // namespace tenter
