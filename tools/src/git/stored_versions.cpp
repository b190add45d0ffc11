#include <algorithm>
#include <map>

#include <tenter/io/blocking.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/word.hpp>

#include "git/git_use.hpp"
#include "git/index.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;
using Guarded = std::function<bool(const Change&)>;

constexpr std::uint32_t submodule_mode = 0160000;

/// What a call has put into one repository. Its constructor blocks.
class Additions {
 public:
  Additions(fs::path root, fs::path tree, std::span<const Change> all, const Guarded& is_guarded)
      : root_{std::move(root)}, tree_{std::move(tree)}, all_{all}, is_guarded_{is_guarded} {
    const fs::path own = git_folder_of(tree_).lexically_relative(root_);
    const bool is_linked = own.parent_path().filename() == "worktrees";
    const std::string objects = (is_linked ? own.parent_path().parent_path() : own) / "objects/";
    // Git makes versions of its own when it merges, and brings those of others when it fetches.
    bool has_merged = change_to(own / "FETCH_HEAD") != nullptr;
    for (const ReflogEntry& move : added_reflog_entries(change_to(own / "logs/HEAD"))) {
      has_merged |= shell::one_of(move.reason, "rebase*|merge*|pull*|cherry-pick*|revert*|clone*");
      commits_.insert(move.from);
      commits_.insert(move.to);
    }
    if (has_merged) return;
    for (const Change& change : all_) {
      const std::string& path = change.path();
      if (change.kind() != Change::Kind::added || !path.starts_with(objects) ||
          path.size() < objects.size() + 41 || path[objects.size() + 2] != '/')
        continue;
      const std::string& file = change.after().file;
      new_objects_ = file.substr(0, file.size() - (path.size() - objects.size()));
      ids_ += path.substr(objects.size(), 2) + path.substr(objects.size() + 3) + '\n';
    }
    read_index(change_to(own / "index"));
  }

  Task<> add_unexplained_to(std::vector<Change>& found) {
    co_await read_commits();
    if (suspects_.empty()) co_return;
    std::string questions;
    for (const auto& [name, blob] : suspects_) {
      for (const std::string& commit : commits_)
        questions += commit + ':' + (shell::holds(name, '\n') ? "" : name) + '\n';
    }
    const Strings look_up{"cat-file", "--batch-check=%(objectname)"};
    Strings known = (co_await ask_git(tree_, look_up, questions, new_objects_)).value_or(Strings{});
    known.resize(suspects_.size() * commits_.size());
    std::span<const std::string> answers = known;
    for (const auto& [name, blob] : suspects_) {
      if (std::ranges::count(answers.first(commits_.size()), blob) == 0)
        found.push_back(change_for(name));
      answers = answers.subspan(commits_.size());
    }
  }

 private:
  [[nodiscard]] const Change* change_to(const std::string& path) const {
    const auto found = std::ranges::lower_bound(all_, path, {}, &Change::path);
    return found != all_.end() && found->path() == path ? &*found : nullptr;
  }

  [[nodiscard]] Change change_for(const std::string& name) const {
    return Change{{(tree_ / name).lexically_relative(root_)}};
  }

  void read_index(const Change* index) {
    before_ = index ? GitIndex::in(index->before()) : GitIndex::of(tree_);
    if (!index) return;
    after_ = GitIndex::in(index->after());
    for (const GitIndex::Entry& entry : after_.entries()) {
      const bool is_conflict = (entry.flags & 0x3000U) != 0;
      if (entry.mode != submodule_mode && !is_conflict) consider(entry.path, entry.blob);
    }
  }

  Task<> read_commits() {
    commits_.emplace("HEAD");
    if (ids_.empty()) co_return;
    const Strings kinds{"cat-file", "--batch-check=%(objecttype) %(objectname)"};
    const auto objects = co_await ask_git(tree_, kinds, ids_, new_objects_);
    std::string made;
    for (const std::string& object : objects.value_or(Strings{})) {
      if (!object.starts_with("commit ")) continue;
      made += object.substr(7) + '\n';
      commits_.erase(object.substr(7));
      commits_.erase("HEAD");  // Without an overlay it may be this one.
    }
    if (made.empty()) co_return;
    const Strings compare{"diff-tree", "--stdin", "-r", "-m", "-z", "--root", "--no-commit-id"};
    const Strings fields =
        (co_await ask_git(tree_, compare, made, new_objects_)).value_or(Strings{});
    co_await blocking([&] {
      // In pairs: `:MODE MODE BLOB BLOB STATUS`, and the name.
      for (std::size_t i = 0; i + 1 < fields.size(); i += 2) {
        std::string_view line = fields[i];
        take_field(line, " ");
        const bool is_file = !shell::one_of(take_field(line, " "), "000000|160000");
        take_field(line, " ");
        if (is_file) consider(fields[i + 1], std::string{take_field(line, " ")});
      }
    });
  }

  void consider(const std::string& name, const std::string& blob) {
    if (const GitIndex::Entry* had = before_.find(name); had && had->blob == blob) return;
    const Change file = change_for(name);
    if (!is_guarded_(file)) return;
    std::error_code missing;
    Change::Version present{.target = read_symlink(tree_ / name, missing)};
    if (present.target.empty()) present.file = tree_ / name;
    const Change* change = change_to(file.path());
    const auto has_it = [&](const Change::Version& version) {
      return blobs_of(version, after_.find(name)).contains(blob);
    };
    if (change ? !has_it(change->before()) && !has_it(change->after()) : !has_it(present))
      suspects_.emplace(name, blob);
  }

  fs::path root_;
  fs::path tree_;
  std::span<const Change> all_;
  const Guarded& is_guarded_;
  GitIndex before_;
  GitIndex after_;
  /// Of the new objects, one on each line.
  std::string ids_;
  fs::path new_objects_;
  /// Those that the repository had, and from which git may have staged a file.
  std::set<std::string> commits_;
  /// Names in the repository, with their blobs.
  std::set<std::pair<std::string, std::string>> suspects_;
};

}  // namespace

Task<std::vector<Change>> stored_in_git(Invocation call, std::span<const Change> all,
                                        Guarded is_guarded) {
  std::vector<Change> found;
  if (!call.effects().writes.empty() || GitUse{call}.is_only_git) co_return found;
  std::vector<Additions> repositories;
  co_await blocking([&] {
    const fs::path root = call.workspace();
    std::set<std::string_view> folders;
    for (const Change& change : all) {
      const auto git = split_git_path(change.path());
      if (git && change.generated_folder().empty()) folders.insert(git->folder);
    }
    if (folders.empty()) return;
    std::set<fs::path> trees{working_tree_of(root)};
    for (const std::string_view folder : folders)
      trees.insert(working_tree_of((root / folder).lexically_normal()));
    trees.erase(fs::path{});
    repositories.reserve(trees.size());
    for (const fs::path& tree : trees) repositories.emplace_back(root, tree, all, is_guarded);
  });
  for (Additions& additions : repositories) co_await additions.add_unexplained_to(found);
  co_return found;
}

}  // namespace tenter
