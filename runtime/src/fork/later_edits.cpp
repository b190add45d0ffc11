#include "fork/later_edits.hpp"

#include <algorithm>

#include <tenter/io/cancellation.hpp>
#include <tenter/shell/paths.hpp>

#include "async/blocking.hpp"
#include "fork/commit_reader.hpp"
#include "fork/git_references.hpp"
#include "fork/recorded_files.hpp"
#include "git/index.hpp"
#include "posix/regular_file.hpp"
#include "snapshots/git_paths.hpp"
#include "snapshots/path_kinds.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_repositories = 100;
constexpr std::string_view lfs_pointer = "version https://git-lfs";

struct Repository {
  /// The working tree, and the folder with its `HEAD`.
  std::string top;
  std::string folder;
  Head head;
  /// Of `head.commit`, by their paths from `top`.
  std::map<std::string, std::string> blobs;
  /// As it is now; and whether that has staged something since.
  GitIndex index{""};
  bool is_index_later = false;

  [[nodiscard]] std::string name_of(const std::string& path) const {
    return path.substr(top.empty() ? 0 : top.size() + 1);
  }
};

class EditReverser {
 public:
  EditReverser(TreeCopy& tree, Store& store, const RecordedChanges& changes, const ForkPoint& point)
      : tree_{tree},
        store_{store},
        changes_{changes},
        point_{point},
        kinds_{tree.paths().destination()} {}

  Task<LaterEdits> run(fs::path scratch) {
    std::vector<Repository> repositories = co_await slow_blocking([this] {
      find_edits();
      return find_repositories();
    });
    const auto caller = co_await asio::this_coro::cancellation_state;
    for (Repository& repository : repositories) {
      try {
        co_await restore_from_git(repository, scratch);
      } catch (const std::runtime_error&) {
        if (is_cancelled(caller)) throw;
        if (repository.head.has_moved) edits_.kept.insert(repository.folder + "/index");
      }
      co_await slow_blocking([&] {
        remove_tree(scratch);
        settle_rest(repository);
      });
    }
    co_await slow_blocking([&] {
      settle_rest({});
      for (const Repository& repository : repositories) refresh_index(repository);
    });
    co_return std::move(edits_);
  }

 private:
  [[nodiscard]] bool is_by_a_call(std::int64_t time) const {
    return point_.calls.contain(time) || changes_.writes.contain(time);
  }

  [[nodiscard]] const Versions& versions_of(const std::string& path) const {
    static const Versions none;
    const auto found = changes_.versions.find(path);
    return found == changes_.versions.end() ? none : found->second;
  }

  /// Of a missing file, only its folder's time can tell.
  [[nodiscard]] bool may_have_gone_since(std::string_view path) const {
    while (!path.empty() && tree_.at(path).mode == 0) path = parent_of(path);
    const std::int64_t time = tree_.at(path).modified;
    return time > point_.time && !is_by_a_call(time);
  }

  /// Also restores the files that the session itself had written.
  void find_edits() {
    for (const auto& [path, entry] : tree_.entries()) {
      if (entry.modified <= point_.time || S_ISDIR(entry.mode) || is_git_path(path + '/')) continue;
      const std::string real = tree_.real_path(path);
      if (const std::size_t length = kinds_.of(real, false).generated; length > 0) {
        edits_.kept.insert(path.substr(0, path.size() - real.size() + length) + '/');
      } else if (!is_by_a_call(entry.modified) || is_sessions_own(path)) {
        edited_.insert(path);
      } else {
        // A call has written what it held already, unless somebody saved it just then.
        edits_.kept.insert(path);
      }
    }
    for (const auto& [path, versions] : changes_.versions) {
      if (is_sessions_own(path) && versions.left->state.exists() && !versions.found &&
          versions.generated.empty() && !is_git_path(path + '/') && tree_.at(path).mode == 0 &&
          may_have_gone_since(path))
        edited_.insert(path);
    }
    std::erase_if(edited_,
                  [&](const std::string& path) { return is_sessions_own(path) && restore(path); });
  }

  [[nodiscard]] bool is_sessions_own(const std::string& path) const {
    const auto& left = versions_of(path).left;
    return left && left->step > 0;
  }

  /// From the snapshots. Returns whether they have it.
  bool restore(const std::string& path) {
    const auto& left = versions_of(path).left;
    if (!left) return false;
    if (tree_.at(path).mode != 0 && store_.matches(tree_.real_path(path), left->state)) return true;
    if (!put_version(tree_, store_, path, *left)) return false;
    (left->state.exists() ? edits_.restored : edits_.removed).insert(path);
    return true;
  }

  /// Each precedes those around it. Their references are rewound.
  std::vector<Repository> find_repositories() {
    std::vector<Repository> found;
    for (const auto& [path, entry] : tree_.entries()) {
      if (shell::base_name(path) != ".git" || S_ISLNK(entry.mode)) continue;
      const std::string top{parent_of(path)};
      const fs::path folder = git_folder_of(tree_.real_path(top));
      found.push_back({top, folder.lexically_relative(tree_.paths().destination())});
    }
    // A linked worktree has no objects or branches of its own.
    std::erase_if(
        found, [&](const Repository& one) { return tree_.at(one.folder + "/objects").mode == 0; });
    std::ranges::sort(found, {}, [](const Repository& one) { return one.top.size(); });
    if (found.size() > max_repositories) found.resize(max_repositories);
    std::ranges::reverse(found);
    for (Repository& one : found) one.head = rewind_references(tree_, one.folder, point_.time);
    return found;
  }

  Task<> restore_from_git(Repository& repository, const fs::path& scratch) {
    const std::string index = repository.folder + "/index";
    co_await slow_blocking([&] {
      if (tree_.paths().reach() == Reach::workspace && borrows_objects(tree_, repository.folder))
        throw std::runtime_error{"its objects may be another tenant's"};
    });
    CommitReader commit{tree_, repository.folder, repository.head.commit, scratch};
    const bool has_commit = !repository.head.commit.empty();
    if (has_commit) repository.blobs = co_await commit.list();
    std::vector<std::string> wanted = co_await slow_blocking([&] {
      read_index(repository);
      if (repository.is_index_later && !has_commit) tree_.remove(index);
      return wanted_from(repository);
    });
    if (!has_commit || (wanted.empty() && !repository.is_index_later)) co_return;
    const fs::path staged = co_await commit.stage();
    const fs::path files = co_await commit.check_out(wanted);
    co_await slow_blocking([&] {
      if (repository.is_index_later) tree_.put(index, {S_IFREG | 0644}, staged, point_.time);
      for (const std::string& name : wanted)
        put_committed(joined(repository.top, name), files / name, repository.head.time);
    });
  }

  /// Every `git status` writes the index, so its time says little.
  void read_index(Repository& repository) const {
    const std::string file = repository.folder + "/index";
    repository.index = GitIndex{tree_.read(file)};
    const auto is_staged_since = [&](const GitIndex::Entry& entry) {
      const auto committed = repository.blobs.find(entry.path);
      return entry.modified > point_.time &&
             (committed == repository.blobs.end() || committed->second != entry.blob);
    };
    repository.is_index_later = tree_.at(file).modified > point_.time &&
                                (repository.head.has_moved ||
                                 std::ranges::any_of(repository.index.entries(), is_staged_since));
  }

  std::vector<std::string> wanted_from(const Repository& repository) {
    const bool is_sparse = tree_.at(repository.folder + "/info/sparse-checkout").mode != 0;
    std::vector<std::string> names;
    for (const auto& [name, blob] : repository.blobs) {
      const std::string path = joined(repository.top, name);
      const auto& [left, found, generated] = versions_of(path);
      const bool has_gone = tree_.at(path).mode == 0 && !is_sparse && !found &&
                            !is_sessions_own(path) &&
                            (may_have_gone_since(path) ||
                             (repository.head.has_moved && !repository.index.find(name)));
      if (!has_gone && !edited_.contains(path)) continue;
      if (left && left->recorded > repository.head.time && restore(path)) {
        edited_.erase(path);
      } else {
        names.push_back(name);
      }
    }
    return names;
  }

  void put_committed(const std::string& path, const fs::path& file, std::int64_t time) {
    // A commit can be made up, with a path that leads through one of its own symlinks.
    if (canonical(file.parent_path()) != file.parent_path()) return;
    const mode_t mode = lstat_of(file).st_mode;
    if (read_regular_file(file, lfs_pointer.size()).starts_with(lfs_pointer)) return;
    edited_.erase(path);
    // Git knows only whether a file is executable.
    const std::uint32_t now = tree_.at(path).mode;
    const bool is_alike = ((now ^ mode) & (S_IFMT | S_IXUSR)) == 0;
    if (is_alike && have_same_bytes(file, tree_.real_path(path))) return;
    tree_.put(path, {is_alike ? now : mode}, S_ISLNK(mode) ? read_symlink(file) : file, time);
    edits_.restored.insert(path);
  }

  /// Editors save by making a new file, so a file's birth alone does not prove this.
  bool is_new(const std::string& path, const Repository& repository) {
    const std::string name = repository.name_of(path);
    if (repository.blobs.contains(name) ||
        point_.seen_files.contains(tree_.paths().origin_of(path)))
      return false;
    // A version from the snapshots has no birth, so there a later `git add` must do.
    const std::int64_t born = tree_.at(path).born;
    const bool came_later = born == 0 ? repository.index.find(name) != nullptr
                                      : born > std::max(point_.time, point_.opened);
    return came_later && !repository.blobs.empty() &&
           !kinds_.of(tree_.real_path(path), false).ignored;
  }

  /// Those edits in its working tree for which its commit had nothing.
  void settle_rest(const Repository& repository) {
    std::erase_if(edited_, [&](const std::string& path) {
      if (!repository.top.empty() && !shell::is_within(path, repository.top)) return false;
      if (restore(path)) return true;
      if (is_new(path, repository)) {
        remove_with_new_folders(path);
      } else if (tree_.at(path).mode != 0) {
        edits_.kept.insert(path);
      }
      return true;
    });
  }

  void remove_with_new_folders(std::string path) {
    edits_.removed.insert(path);
    do {
      tree_.remove(path);
      path = parent_of(path);
    } while (!path.empty() && tree_.inside(path).empty() && tree_.at(path).born > point_.time);
  }

  /// Git would take each copy for modified, since its inode is new.
  void refresh_index(const Repository& repository) const {
    const std::string index = repository.folder + "/index";
    if (!S_ISREG(tree_.at(index).mode)) return;
    std::vector<std::string> files;
    for (const auto& [path, entry] : tree_.inside(repository.top))
      files.push_back(tree_.real_path(path));
    note_moved_files(tree_.real_path(index), files);
  }

  TreeCopy& tree_;
  Store& store_;
  const RecordedChanges& changes_;
  const ForkPoint& point_;
  PathKinds kinds_;
  /// What someone has changed since, and has yet to be settled.
  std::set<std::string> edited_;
  LaterEdits edits_;
};

}  // namespace

Task<LaterEdits> reverse_later_edits(TreeCopy& tree, Store& store, const RecordedChanges& changes,
                                     const ForkPoint& point, fs::path scratch) {
  EditReverser reverser{tree, store, changes, point};
  co_return co_await reverser.run(std::move(scratch));
}

}  // namespace tenter
