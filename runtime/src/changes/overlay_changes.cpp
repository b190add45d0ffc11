#include "changes/overlay_changes.hpp"

#include <sys/xattr.h>

#include <algorithm>
#include <map>

#include <tenter/io/strings.hpp>

#include "git/index.hpp"
#include "posix/regular_file.hpp"
#include "snapshots/git_paths.hpp"
#include "snapshots/path_kinds.hpp"

// The layout of an upper folder is that of the kernel's Documentation/filesystems/overlayfs.rst.
namespace tenter {
namespace {

namespace fs = std::filesystem;
using Status = struct stat;

bool is_whiteout(const Status& status) {
  return S_ISCHR(status.st_mode) && status.st_rdev == 0;
}

std::string database_of(const std::string& file) {
  for (const std::string_view suffix : {"-wal", "-shm", "-journal"}) {
    if (file.ends_with(suffix)) return file.substr(0, file.size() - suffix.size());
  }
  return file;
}

/// What the overlay has noted on a draft.
struct Marks {
  /// The folder was removed and made again, so nothing of the real one shows.
  bool is_opaque = false;
  /// The file was copied up, and not made anew.
  bool has_origin = false;

  /// Removes them, since the draft may become the real file.
  static Marks take_from(const std::string& draft) {
    std::array<char, 1024> names;
    const auto size = ::llistxattr(draft.c_str(), names.data(), names.size());
    Marks marks;
    for (std::string_view rest{names.data(), size > 0 ? static_cast<std::size_t>(size) : 0};
         !rest.empty();) {
      const std::string name{take_field(rest, {"\0", 1})};
      if (!name.starts_with("user.overlay.")) continue;
      marks.is_opaque |= name == "user.overlay.opaque";
      marks.has_origin |= name == "user.overlay.origin";
      ::lremovexattr(draft.c_str(), name.c_str());
    }
    return marks;
  }
};

class Reader {
 public:
  Reader(Store& store, const Drafts& drafts, std::int64_t started, const StartingIndex& index)
      : store_{store},
        drafts_{drafts},
        started_{started},
        index_{index},
        kinds_before_{store.workspace()},
        kinds_after_{store.workspace(), [&drafts](const std::string& real) {
                       const bool is_under = real.starts_with(drafts.base + '/');
                       return is_under && lstat_of(drafts.of(real)).st_mode != 0 ? drafts.of(real)
                                                                                 : real;
                     }} {}

  /// `exists`: there is such a real folder. `is_hidden`: the command has removed it.
  void read_folder(const std::string& real, bool exists, bool is_hidden) {
    for (const fs::path& draft : fs::directory_iterator{drafts_.of(real)}) {
      const std::string child = real + '/' + draft.filename().native();
      read_entry(child, exists ? lstat_of(child) : Status{}, is_hidden);
    }
    if (exists && is_hidden) add_deleted_in(real);
  }

  OverlayChanges finish() && {
    FileChanges& changes = found_.changes;
    std::ranges::sort(changes, {}, &FileChange::path);
    for (FileChange& change : changes) {
      const auto inode = linked_.find(change.path);
      if (inode == linked_.end()) continue;
      const auto [first, is_first] = first_links_.emplace(inode->second, change.path);
      if (!is_first) change.link_to = first->second;
    }
    // To remove a database that is open is the command's own choice.
    std::erase_if(found_.live_databases, [&](const std::string& path) {
      return is_whiteout(lstat_of(drafts_.of(database_of(store_.real_path(path)))));
    });
    return std::move(found_);
  }

 private:
  void read_entry(const std::string& real, const Status& before, bool is_hidden) {
    const std::string draft = drafts_.of(real);
    const Status after = lstat_of(draft);
    if (is_whiteout(after)) return add_deleted(real, before);
    // We must be able to read it, and to take its marks off.
    const unsigned needed = S_ISDIR(after.st_mode) ? S_IRWXU : S_IRUSR | S_IWUSR;
    const bool is_closed = !S_ISLNK(after.st_mode) && (after.st_mode & needed) != needed;
    if (is_closed) ::chmod(draft.c_str(), (after.st_mode & ALLPERMS) | needed);
    const Marks marks = Marks::take_from(draft);
    if (S_ISDIR(after.st_mode)) {
      if (before.st_mode != after.st_mode) add(describe(real, before, after), real, before, after);
      read_folder(real, S_ISDIR(before.st_mode), is_hidden || marks.is_opaque);
      return;
    }
    if (is_closed) ::chmod(draft.c_str(), (after.st_mode & ALLPERMS) | S_IRUSR);
    if (S_ISDIR(before.st_mode)) add_deleted_in(real);
    read_file(real, before, after, marks);
  }

  void read_file(const std::string& real, const Status& before, const Status& after, Marks marks) {
    FileChange change = describe(real, before, after);
    const bool is_linked = S_ISREG(after.st_mode) && after.st_nlink > 1;
    if (is_unchanged(change, real, before, after)) {
      if (is_linked) first_links_.emplace(after.st_ino, change.path);
      if (change.modified != nanoseconds_of(before.st_mtim) && !was_changed_meanwhile(before))
        found_.touched.push_back(real);
      return;
    }
    if (is_linked) linked_.emplace(change.path, after.st_ino);
    if (S_ISREG(before.st_mode) && S_ISREG(after.st_mode) && !is_git_path(change.path)) {
      // A package manager's links lead into its cache, which must stay as it is.
      if (before.st_nlink > 1 && change.generated == 0) found_.hard_links.push_back(change.path);
      change.in_place = marks.has_origin && change.generated == 0 && is_open_elsewhere(real);
    }
    add(std::move(change), real, before, after);
  }

  [[nodiscard]] bool is_unchanged(const FileChange& change, const std::string& real,
                                  const Status& before, const Status& after) const {
    if (before.st_mode != after.st_mode || before.st_size != after.st_size) return false;
    if (S_ISLNK(after.st_mode)) return fs::read_symlink(real) == fs::read_symlink(drafts_.of(real));
    // A generated file is known by its time.
    if (change.generated > 0 && change.modified != nanoseconds_of(before.st_mtim)) return false;
    return !S_ISREG(after.st_mode) ||
           (!is_git_path(change.path, "index") && have_same_bytes(real, drafts_.of(real)));
  }

  void add_deleted(const std::string& real, const Status& before) {
    if (before.st_mode == 0) return;
    if (S_ISDIR(before.st_mode)) add_deleted_in(real);
    add(describe(real, before, {}), real, before, {});
  }

  /// All in the real folder that has no draft.
  void add_deleted_in(const std::string& real) {
    std::error_code unreadable;
    for (const fs::path& child : fs::directory_iterator{real, unreadable}) {
      if (!S_ISDIR(lstat_of(drafts_.of(real)).st_mode) || lstat_of(drafts_.of(child)).st_mode == 0)
        add_deleted(child, lstat_of(child));
    }
  }

  FileChange describe(const std::string& real, const Status& before, const Status& after) {
    // By the rules of before, so that a command cannot make a file seem worthless.
    const PathKinds::Kind kind = before.st_mode != 0
                                     ? kinds_before_.of(real, S_ISDIR(before.st_mode))
                                     : kinds_after_.of(real, S_ISDIR(after.st_mode));
    FileChange change{.path = store_.relative_path(real), .ignored = kind.ignored};
    if (kind.generated > 0) change.generated = change.path.size() - (real.size() - kind.generated);
    change.seen = Stamp::of(before);
    change.modified = nanoseconds_of(after.st_mtim);
    return change;
  }

  FileState state_of(const FileChange& change, const std::string& file, const Status& status) {
    if (status.st_mode == 0 || S_ISDIR(status.st_mode)) return {status.st_mode};
    const Naming naming = naming_of(change, static_cast<std::uint64_t>(status.st_size));
    const bool is_read = naming == Naming::by_content || naming == Naming::by_entries;
    FileState state = store_.save(file, naming, is_read ? Store::Keep::copy : Store::Keep::nothing);
    state.mode = status.st_mode;
    return state;
  }

  void add(FileChange change, const std::string& real, const Status& before, const Status& after) {
    // Git may empty the workspace, but the folder itself stays.
    if (change.path == "." || is_above_workspace(change.path)) return;
    change.before = state_of(change, real, before);
    change.after = state_of(change, drafts_.of(real), after);
    bool is_conflict = was_changed_meanwhile(before) && !is_git_bookkeeping(change.path) &&
                       !is_git_path(change.path, "refs/remotes/*");
    if (is_git_path(change.path, "index") && was_changed_meanwhile(before)) {
      const std::string start = starting_name_of(real);
      if (change.after.content == start || change.before == change.after) return;
      is_conflict = change.before.content != start;
    }
    if (is_git_path(change.path, "index") && change.before == change.after)
      return found_.refreshed.push_back(real);
    if (is_conflict) found_.conflicts.insert(change.path);
    const bool may_be_database = (change.before.is_file() && change.after.is_file()) ||
                                 database_of(real).size() < real.size();
    if (may_be_database && is_live_database(real)) found_.live_databases.insert(change.path);
    found_.changes.push_back(std::move(change));
  }

  [[nodiscard]] bool was_changed_meanwhile(const Status& status) const {
    return !S_ISDIR(status.st_mode) && nanoseconds_of(status.st_ctim) > started_;
  }

  /// Empty if it is not known.
  [[nodiscard]] std::string starting_name_of(const std::string& index) const {
    if (index != index_.path || !index_.file) return {};
    return 'i' + staged_digest(index_.file.read_all(max_index_bytes));
  }

  Store& store_;
  const Drafts& drafts_;
  std::int64_t started_;
  const StartingIndex& index_;
  PathKinds kinds_before_;
  PathKinds kinds_after_;
  /// The drafts that have several names, and the name of each that is in place first.
  std::map<std::string, std::uint64_t> linked_;
  std::map<std::uint64_t, std::string> first_links_;
  OverlayChanges found_;
};

}  // namespace

OverlayChanges read_overlays(Store& store, std::span<const Overlay> overlays, const Drafts& drafts,
                             std::int64_t started, const StartingIndex& index) {
  Reader reader{store, drafts, started, index};
  for (const Overlay& overlay : overlays) {
    fs::permissions(overlay.upper, fs::perms::owner_all);
    reader.read_folder(overlay.folder, true, false);
  }
  return std::move(reader).finish();
}

bool is_live_database(const std::string& file) {
  const std::string database = database_of(file);
  return is_open_elsewhere(database) &&
         read_regular_file(database, 0).starts_with("SQLite format 3");
}

}  // namespace tenter
