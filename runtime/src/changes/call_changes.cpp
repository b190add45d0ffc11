#include "changes/call_changes.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/random.hpp>
#include <tenter/shell/paths.hpp>

#include "async/blocking.hpp"
#include "async/scope_exit.hpp"
#include "async/uncancellable.hpp"
#include "core/calls.hpp"
#include "posix/regular_file.hpp"
#include "sandbox/overlay.hpp"
#include "sandbox/temp_folders.hpp"
#include "snapshots/git_paths.hpp"
#include "snapshots/path_kinds.hpp"
#include "snapshots/write_log.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using Source = PendingChanges::Source;

std::int64_t real_time_now() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds{1};
}

fs::path common_folder_of(std::span<const fs::path> folders) {
  fs::path common = folders.front();
  for (const fs::path& folder : folders) {
    while (!shell::is_within(folder.native(), common.native())) common = common.parent_path();
  }
  return common;
}

/// None lies in another.
std::vector<fs::path> scanned_roots(const Invocation& call) {
  std::vector<fs::path> all = changeable_folders(call);
  std::ranges::copy(scanned_paths_of(call), std::back_inserter(all));
  std::ranges::sort(all);
  std::vector<fs::path> roots;
  for (fs::path& path : all) {
    if (roots.empty() || !shell::is_within(path.native(), roots.back().native()))
      roots.push_back(std::move(path));
  }
  return roots;
}

/// A watcher such as `node --watch` follows a file's inode, and would miss all later edits.
void keep_inodes(const Store& store, FileChanges& changes) {
  for (FileChange& change : changes) {
    // A program that is running cannot be written to.
    const bool is_text = change.before.is_blob() && change.after.is_blob() &&
                         (change.before.mode & (S_IWUSR | S_IXUSR)) == S_IWUSR;
    change.in_place |= is_text && change.generated == 0 && change.link_to.empty() &&
                       !is_git_path(change.path) &&
                       lstat_of(store.real_path(change.path)).st_nlink == 1;
  }
}

}  // namespace

fs::path overlay_place(const Store& store, const Invocation& call) {
  const fs::path own = store.folder().parent_path();
  create_private_folders(own);
  const std::vector<fs::path> folders = changeable_folders(call);
  const auto works = [&](const fs::path& place) {
    return std::ranges::all_of(folders,
                               [&](const fs::path& folder) { return can_overlay(folder, place); });
  };
  // From the workspace's own disk a file moves without a copy, and fills no other disk.
  const auto disk = lstat_of(store.workspace()).st_dev;
  if (lstat_of(own).st_dev == disk && works(own)) return store.folder() / "drafts";
  fs::path temp = process_temp_folders().of(nullptr);
  const bool is_temp_better =
      lstat_of(temp).st_dev == disk || fs::space(temp).available > fs::space(own).available;
  if (!is_temp_better && works(own)) return store.folder() / "drafts";
  if (works(temp)) return temp;
  return works(own) ? store.folder() / "drafts" : "";
}

CallChanges::CallChanges(std::shared_ptr<WorkspaceLock> lock, Invocation call, Author author,
                         int last)
    : last_set{last},
      lock_{std::move(lock)},
      call_{std::move(call)},
      author_{std::move(author)},
      started_{real_time_now()} {}

Task<> CallChanges::begin() {
  if (!stages_changes(call_)) co_return co_await begin_scan();
  if (call_.effects().writes.empty()) co_return;
  co_await blocking([this] {
    Store& store = lock_->store();
    const std::string real = call_.effects().writes.front().real;
    FileChange change{.path = store.relative_path(real)};
    change.ignored = PathKinds{store.workspace()}.of(real, false).ignored;
    change.seen = Stamp::of(lstat_of(real));
    // The model chose this one file, so its diff is worth keeping wherever it lies.
    change.before = store.save(real, naming_of({change.path}, change.seen.size), Store::Keep::copy);
    edit_ = std::move(change);
  });
}

Task<> CallChanges::begin_scan() {
  const auto caller = co_await asio::this_coro::cancellation_state;
  std::string why;
  try {
    auto roots = co_await blocking([this] { return scanned_roots(call_); });
    co_await interruptible(lock_->begin_scan(author_, std::move(roots)));
    started_ = file_clock_now();
    is_scanning_ = true;
    co_return;
  } catch (...) {
    if (is_cancelled(caller)) throw;
    why = current_exception_text();
  }
  co_await blocking([this] { lock_->discard_scan(); });
  const bool may_change = call_.effects().unknown || !call_.parsed_command().only_reads();
  if (is_reviewed && may_change)
    throw std::runtime_error{"nothing could check what it would change: " + why};
  if (may_change) failure = std::move(why);
}

fs::path CallChanges::draft_of(const ResolvedPath& path) {
  if (!edit_) return {};
  scratch_ = lock_->store().folder() / "drafts" / random_id(12);
  // Only the folders that the edit makes need a draft, and each folder costs as much as a file.
  fs::path base = path.real.parent_path();
  while (lstat_of(base).st_mode == 0 && base.has_relative_path()) base = base.parent_path();
  drafts_ = {.folder = scratch_, .base = base.has_relative_path() ? base.native() : ""};
  fs::path draft = drafts_.of(path.real);
  create_private_folders(scratch_);
  if (std::error_code error; !fs::create_directories(draft.parent_path(), error) && error)
    throw_errno(path.shown().string(), error.value());
  return draft;
}

OverlayChanges CallChanges::read_draft() const {
  Store& store = lock_->store();
  FileChange change = edit_.value();
  const std::string real = store.real_path(change.path);
  const std::string draft = drafts_.of(real);
  const auto size = static_cast<std::uint64_t>(lstat_of(draft).st_size);
  change.after = store.save(draft, naming_of({change.path}, size), Store::Keep::copy);
  OverlayChanges found;
  if (!change.after.exists()) return found;
  if (change.after == change.before) return {.touched = {real}};
  for (auto folder = parent_of(real);
       folder.size() > drafts_.base.size() && lstat_of(std::string{folder}).st_mode == 0;
       folder = parent_of(folder)) {
    const std::string missing{folder};
    found.changes.push_back(
        {store.relative_path(missing), {}, {lstat_of(drafts_.of(missing)).st_mode}});
  }
  std::ranges::reverse(found.changes);
  found.changes.push_back(std::move(change));
  return found;
}

Task<std::vector<Overlay>> CallChanges::before_process(bool is_sandboxed) {
  if (is_scanning_) co_return overlays_;
  co_await blocking([&] {
    const Store& store = lock_->store();
    if (!is_directory(store.workspace())) throw_errno("cannot open the workspace", ENOENT);
    const bool wants_overlay = is_sandboxed && !runs_directly;
    if (const fs::path place = wants_overlay ? overlay_place(store, call_) : ""; !place.empty())
      make_overlays(place);
  });
  if (overlays_.empty()) co_await begin_scan();
  co_return overlays_;
}

void CallChanges::make_overlays(const fs::path& place) {
  const std::vector<fs::path> folders = changeable_folders(call_);
  scratch_ = place / random_id(12);
  drafts_ = {.folder = scratch_ / "upper", .base = common_folder_of(folders)};
  if (drafts_.base == "/") drafts_.base.clear();
  overlays_.clear();
  for (const fs::path& folder : folders) {
    const Overlay overlay{folder, drafts_.of(folder), scratch_ / std::to_string(overlays_.size())};
    create_private_folders(overlay.upper);
    create_private_folders(overlay.work);
    // The command sees this mode on the folder.
    fs::permissions(overlay.upper, fs::status(folder).permissions());
    overlays_.push_back(overlay);
  }
  if (const fs::path tree = working_tree_of(lock_->store().workspace()); !tree.empty()) {
    index_.path = git_folder_of(tree) / "index";
    index_.file = open_regular_file(index_.path);
  }
  started_ = real_time_now();
}

Task<> CallChanges::after_process() {
  if (is_settled_) co_await finish();
}

std::shared_ptr<WriteObserver> CallChanges::observe_writes() {
  WriteLog::Scope scope{changeable_folders(call_), lock_->excluded_paths(), frozen_files_of(call_)};
  return std::make_shared<WriteLog>(lock_->store(), author_, std::move(scope));
}

Task<> CallChanges::finish() {
  std::optional<PendingChanges> pending = co_await collect();
  if (!pending) co_return;
  PathSet rejected;
  co_await slow_blocking([&] {
    for (const Rejection& conflict : pending->conflicts())
      rejected.insert(conflict.paths.begin(), conflict.paths.end());
    pending->widen(rejected);
  });
  co_await apply(*pending, rejected);
}

Task<std::optional<PendingChanges>> CallChanges::collect() {
  if (!std::exchange(is_scanning_, false)) {
    if (scratch_.empty()) co_return std::nullopt;
    const Source source = overlays_.empty() ? Source::store : Source::overlay;
    is_list_exact = source == Source::overlay;
    const auto& session = session_of(call_);
    const bool may_be_watched = session && session->root().background;
    OverlayChanges found = co_await slow_blocking([&] {
      OverlayChanges read = source == Source::store ? read_draft()
                                                    : read_overlays(lock_->store(), overlays_,
                                                                    drafts_, started_, index_);
      if (may_be_watched) keep_inodes(lock_->store(), read.changes);
      return read;
    });
    co_return PendingChanges{lock_, author_, source, std::move(found), drafts_};
  }
  is_list_exact = false;
  try {
    OverlayChanges found;
    found.changes = co_await uncancellable(lock_->scanned_changes());
    co_return PendingChanges{lock_, author_, Source::scan, std::move(found)};
  } catch (...) {
    failure = current_exception_text();
  }
  // Left open, the scan would later be blamed for what others do.
  co_await blocking([this] { lock_->discard_scan(); });
  co_return std::nullopt;
}

Task<> CallChanges::apply(PendingChanges& pending, const PathSet& rejected) {
  is_settled_ = true;
  co_await slow_blocking([&] {
    const ScopeExit tidy{[this] { remove_drafts(); }};
    for (FileChange& change : pending.apply(rejected, last_set)) {
      if (change.generated == 0 && change.after.is_file())
        change.seen = Stamp::of(lstat_of(lock_->store().real_path(change.path)));
      landed.push_back(std::move(change));
    }
  });
}

std::set<std::string> CallChanges::landed_files() const {
  std::set<std::string> files;
  for (const FileChange& change : landed) files.insert(lock_->store().real_path(change.path));
  return files;
}

void CallChanges::remove_drafts() {
  overlays_.clear();
  edit_.reset();
  if (scratch_.empty()) return;
  remove_tree(std::exchange(scratch_, {}));
  ::rmdir((lock_->store().folder() / "drafts").c_str());
}

Task<> CallChanges::discard() {
  if (is_scanning_)
    co_return;  // Its changes are real, and the next holder of the lock records them.
  if (!scratch_.empty()) co_await slow_blocking([this] { remove_drafts(); });
}

bool CallChanges::restore_temp_folder() const {
  if (birth_time_of(temp_folder) >= first_stamp_) {
    for (const fs::path& entry : fs::directory_iterator{temp_folder}) remove_tree(entry);
    return true;
  }
  const auto is_changed = [&](const fs::path& path) {
    return nanoseconds_of(lstat_of(path).st_ctim) > first_stamp_;
  };
  std::error_code unreadable;
  fs::recursive_directory_iterator entry{temp_folder, unreadable};
  while (!unreadable && entry != end(entry) && !is_changed(*entry)) entry.increment(unreadable);
  return !unreadable && entry == end(entry) && !is_changed(temp_folder);
}

Task<> CallChanges::amend() {
  if (landed.empty()) co_return;
  co_await slow_blocking([this] {
    Store& store = lock_->store();
    std::map<std::string_view, const FileChange*> latest;
    for (const FileChange& change : landed) latest[change.path] = &change;
    ChangeSet set{author_};
    for (const auto& [path, change] : latest) {
      if (!change->after.is_blob() || is_git_path(path)) continue;
      const std::string real = store.real_path(path);
      const Stamp now = Stamp::of(lstat_of(real));
      if (now == change->seen) continue;
      FileChange amended{change->path, change->after,
                         store.save(real, naming_of({change->path}, now.size), Store::Keep::copy)};
      if (amended.before != amended.after) set.changes.push_back(std::move(amended));
    }
    if (set.changes.empty()) return;
    lock_->require_lock();
    lock_->flush();
    last_set = next_change_set_number(store.folder(), author_.session, last_set);
    save_change_set(change_set_file(store.folder(), author_.session, last_set), set);
    lock_->enforce_limit();
  });
}

}  // namespace tenter
