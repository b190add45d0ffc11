#include "changes/pending_changes.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include <tenter/shell/paths.hpp>

#include "git/index.hpp"
#include "posix/regular_file.hpp"
#include "snapshots/git_paths.hpp"
#include "snapshots/transaction.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_held_result_bytes = std::size_t{192} << 20U;

const FileChange* find(const FileChanges& changes, std::string_view path) {
  const auto found = std::ranges::lower_bound(changes, path, std::less{}, &FileChange::path);
  return found != changes.end() && found->path == path ? &*found : nullptr;
}

/// Moves those that `is_wanted` picks out of `changes`.
FileChanges take_if(FileChanges& changes, const auto& is_wanted) {
  FileChanges taken;
  for (FileChange& change : std::exchange(changes, {}))
    (is_wanted(change) ? taken : changes).push_back(std::move(change));
  return taken;
}

}  // namespace

PendingChanges::PendingChanges(std::shared_ptr<WorkspaceLock> lock, Author author, Source source,
                               OverlayChanges found, Drafts drafts)
    : lock_{std::move(lock)},
      author_{std::move(author)},
      source_{source},
      found_{std::move(found)},
      drafts_{std::move(drafts)} {}

Change::Version PendingChanges::version_of(const FileChange& change, bool is_after) const {
  const FileState& state = is_after ? change.after : change.before;
  if (state.is_folder()) return {};
  Change::Version version{state.mode, state.size};
  if (state.is_symlink()) version.target = state.content;
  if (!state.is_file()) return version;
  const Store& store = lock_->store();
  const std::string real = store.real_path(change.path);
  if (is_after == (source_ == Source::scan)) {
    version.file = real;
  } else if (!drafts_.folder.empty()) {
    version.file = drafts_.of(real);
  } else if (store.has(state)) {
    version.file = store.file_of(state);
  }
  return version;
}

std::vector<Change> PendingChanges::visible() const {
  std::vector<Change> changes;
  for (const FileChange& change : all()) {
    if (change.is_only_folder()) continue;
    const FileChange* folder = find(all(), parent_of(change.path));
    changes.emplace_back(Change::Facts{change.path, version_of(change, false),
                                       version_of(change, true), change.ignored, change.generated,
                                       folder && !folder->after.is_folder()});
  }
  return changes;
}

std::vector<Rejection> PendingChanges::conflicts() {
  if (source_ == Source::scan) return {};
  Store& store = lock_->store();
  Rejection edited{"workspace",
                   "Someone else changed it meanwhile, and their version stays. Read it again."};
  Rejection live{"workspace",
                 "Another process has this database open. Run the same command again, and it will "
                 "work on the real file."};
  for (FileChange& change : found_.changes) {
    if (found_.live_databases.contains(change.path)) live.paths.push_back(change.path);
    // An install brings many new files, and `place` overwrites nothing that it did not expect.
    const bool is_installed =
        source_ == Source::overlay && change.generated > 0 && !change.before.exists();
    if (is_installed || change.is_only_folder() || is_git_object(change.path) ||
        found_.live_databases.contains(change.path))
      continue;
    const std::string real = store.real_path(change.path);
    const Stamp now = Stamp::of(lstat_of(real));
    const bool is_gone_anyway = now.mode == 0 && !change.after.exists();
    const bool matters = is_git_path(change.path, "index") || !is_git_bookkeeping(change.path);
    const bool differs =
        now != change.seen && matters && !is_gone_anyway && !store.matches(real, change.before);
    if (differs || found_.conflicts.contains(change.path)) edited.paths.push_back(change.path);
    change.seen = now;
  }
  std::vector found{std::move(edited), std::move(live)};
  std::erase_if(found, [](const Rejection& rejection) { return rejection.paths.empty(); });
  return found;
}

std::vector<std::string> PendingChanges::sources_of(const PathSet& rejected) const {
  VersionSet arrivals;
  for (const std::string& path : rejected) {
    const FileChange* change = find(all(), path);
    if (change && change->after.size > 0) arrivals.add(version_of(*change, true));
  }
  std::vector<std::string> sources;
  for (const FileChange& change : all()) {
    if (change.before.is_file() && !change.after.exists() && !rejected.contains(change.path) &&
        arrivals.has_bytes_of(version_of(change, false)))
      sources.push_back(change.path);
  }
  return sources;
}

std::vector<std::string> PendingChanges::widen(PathSet& rejected) const {
  // A file that may not arrive must not leave, or it would be lost.
  std::vector<std::string> sources = sources_of(rejected);
  rejected.insert(sources.begin(), sources.end());

  // A folder that was to go stays with what stays in it, and a new one is made only for something.
  std::set<std::string_view> above_rejected;
  std::set<std::string_view> above_landing;
  for (const FileChange& change : all()) {
    const FileChange* folder = find(all(), parent_of(change.path));
    if (folder && !folder->before.is_folder() && rejected.contains(folder->path))
      rejected.insert(change.path);
    if (change.is_only_folder()) continue;
    auto& above = rejected.contains(change.path) ? above_rejected : above_landing;
    for (auto up = parent_of(change.path); !up.empty() && above.insert(up).second;)
      up = parent_of(up);
  }
  for (const std::string_view path : above_rejected) {
    const FileChange* folder = find(all(), path);
    if (folder && (!folder->after.is_folder() || !above_landing.contains(path)))
      rejected.emplace(path);
  }
  return sources;
}

FileChanges PendingChanges::apply(const PathSet& rejected, int& last_set) {
  ChangeSet set{author_, std::exchange(found_.changes, {})};
  const FileChanges left_out = take_if(
      set.changes, [&](const FileChange& change) { return rejected.contains(change.path); });
  if (source_ == Source::scan) {
    std::ranges::move(roll_back(left_out), std::back_inserter(set.changes));
    std::ranges::sort(set.changes, {}, &FileChange::path);
    lock_->finish_scan(set.changes);
  } else {
    if (!set.changes.empty()) apply_drafts(set, rejected.empty(), last_set);
    finish_quietly(set.changes, rejected.empty());
  }
  try {
    lock_->enforce_limit();
  } catch (const std::runtime_error& error) {
    warnings.push_back(fmt::format("The snapshots could not be pruned: {}", error.what()));
  }
  return std::move(set.changes);
}

void PendingChanges::take_back(const PathSet& rejected) {
  FileChanges undone = take_if(
      found_.changes, [&](const FileChange& change) { return rejected.contains(change.path); });
  const FileChanges stayed = roll_back(undone);
  std::erase_if(undone, [&](const FileChange& change) { return find(stayed, change.path); });
  if (undone.empty()) return;
  for (FileChange& change : undone) std::swap(change.before, change.after);
  const fs::path& folder = lock_->store().folder();
  lock_->require_lock();
  save_change_set(
      change_set_file(folder, author_.session, next_change_set_number(folder, author_.session)),
      {author_, std::move(undone)});
}

void PendingChanges::apply_drafts(ChangeSet& set, bool is_whole, int& last_set) {
  Store& store = lock_->store();
  const std::vector<std::string> excluded = lock_->excluded_paths();
  const FileChanges unrecorded = take_if(set.changes, [&](const FileChange& change) {
    return std::ranges::any_of(
        excluded, [&](const std::string& path) { return shell::is_within(change.path, path); });
  });
  Drafts drafts = drafts_;
  // A file tool's draft is copied, so that the file gets the group and the ACL of its folder.
  drafts.may_move = source_ == Source::overlay;
  drafts.are_exact = drafts.may_move && is_whole && unrecorded.empty();
  std::size_t unkept = 0;
  for (FileChange& change : set.changes) {
    if (!is_whole) change.link_to.clear();
    // A link to a file that stays as it is has to be made anew.
    if (!change.link_to.empty() && !find(set.changes, change.link_to)) drafts.are_exact = false;
    if (change.before.is_stamped() || !change.before.is_saved()) {
      const Naming naming = is_git_object(change.path) ? Naming::by_size : Naming::by_stamp;
      change.before = store.save(store.real_path(change.path), naming,
                                 change.in_place ? Store::Keep::copy : Store::Keep::link);
    }
    if (!change.is_replaceable() && !store.has(change.before)) ++unkept;
  }

  lock_->require_lock();
  lock_->flush();
  const int number = next_change_set_number(store.folder(), author_.session, last_set);
  auto failures = apply_set(store, set, number, drafts, OnPlacementFailure::stop);
  if (!failures.empty())
    throw std::runtime_error{fmt::format("{}: {}", failures[0].path, failures[0].reason)};
  last_set = number;
  for (const auto& [path, reason] : place(store, unrecorded, drafts, OnPlacementFailure::go_on))
    warnings.push_back(fmt::format("The change to {} did not land: {}.", path, reason));
  if (unkept > 0 && lock_->keeps_history()) {
    warnings.push_back(
        fmt::format("The disk of {} has no room, so {} of the files cannot be undone.",
                    store.folder().string(), unkept));
  }
}

void PendingChanges::finish_quietly(const FileChanges& landed, bool is_whole) const {
  Store& store = lock_->store();
  std::vector<std::string> moved = found_.touched;
  for (const std::string& real : found_.touched) {
    if (is_whole || !landed.empty())
      set_modified_time(open_regular_file(real),
                        nanoseconds_of(lstat_of(drafts_.of(real)).st_mtim));
  }
  std::vector<std::string> indexes;
  for (const std::string& real : found_.refreshed) {
    flush_paths({drafts_.of(real)});
    if (is_whole && lstat_of(real + ".lock").st_mode == 0 &&
        store.matches(real,
                      store.save(drafts_.of(real), Naming::by_entries, Store::Keep::nothing)) &&
        ::rename(drafts_.of(real).c_str(), real.c_str()) == 0)
      indexes.push_back(real);
  }
  for (const FileChange& change : landed) {
    if (change.generated > 0 || change.is_only_folder() || !change.after.exists()) continue;
    if (is_git_path(change.path, "index")) indexes.push_back(store.real_path(change.path));
    if (!is_git_path(change.path)) moved.push_back(store.real_path(change.path));
  }
  for (const std::string& index : indexes) note_moved_files(index, moved);
}

FileChanges PendingChanges::roll_back(const FileChanges& changes) {
  const Store& store = lock_->store();
  FileChanges back;
  FileChanges stayed;
  FolderCheck folders{store};
  bool has_put_aside = false;
  for (const FileChange& change : changes) {
    if (change.is_replaceable() || !store.has(change.before)) {
      stayed.push_back(change);
      warnings.push_back(
          fmt::format("{} could not be rolled back: no copy of it is kept.", change.path));
      continue;
    }
    // A scan cannot tell the call's writing from the user's.
    if (change.after.has_object() && store.has(change.after) && !is_git_path(change.path)) {
      const fs::path copy = rolled_back_file(store.folder(), author_, change.path);
      create_private_folders(copy.parent_path());
      has_put_aside |= ::link(store.file_of(change.after).c_str(), copy.c_str()) == 0;
    }
    const bool is_reachable = folders.obstacle_to(change.path).empty();
    back.push_back(
        reverse_of(change, change.after,
                   is_reachable ? lstat_of(store.real_path(change.path)) : lstat_of("")));
  }
  for (const auto& [path, reason] : place(store, back, {}, OnPlacementFailure::go_on)) {
    stayed.push_back(*find(changes, path));
    warnings.push_back(fmt::format("{} could not be rolled back: {}.", path, reason));
  }
  if (has_put_aside)
    warnings.push_back(fmt::format("The versions that were rolled back are in {}.",
                                   rolled_back_file(store.folder(), author_).string()));
  std::ranges::sort(stayed, {}, &FileChange::path);
  return stayed;
}

void PendingChanges::hold(const PathSet& rejected, std::string_view result) {
  Store& store = lock_->store();
  ChangeSet set{author_, all()};
  std::erase_if(set.changes, [&](const FileChange& change) {
    return rejected.contains(change.path) || !change.after.is_saved() ||
           (change.before.is_folder() && !change.before.is_saved());
  });
  for (FileChange& change : set.changes) {
    if (!rejected.empty()) change.link_to.clear();
    if (source_ == Source::overlay && change.after.is_stamped()) {
      const Naming naming = is_git_object(change.path) ? Naming::by_size : Naming::by_stamp;
      change.after.content =
          store.save(drafts_.of(store.real_path(change.path)), naming, Store::Keep::link).content;
    }
    if (!store.has(change.after))
      throw std::runtime_error{"the disk of " + store.folder().string() + " has no room for them"};
  }
  if (source_ == Source::scan) {
    const FileChanges stayed = roll_back(all());
    lock_->finish_scan(stayed);
    found_.changes.clear();
    source_ = Source::store;
    std::erase_if(set.changes, [&](const FileChange& change) { return find(stayed, change.path); });
    for (FileChange& change : set.changes)
      change.seen = Stamp::of(lstat_of(store.real_path(change.path)));
  }
  lock_->flush();
  const fs::path folder = held_folder(store.folder(), author_);
  open_private_file(folder / "result", O_TRUNC).write_all(result);
  save_change_set(folder / "changes", set);
  flush_paths({folder / "result", folder, folder.parent_path()});
  lock_->enforce_limit();
}

std::optional<std::pair<PendingChanges, std::string>> PendingChanges::take_held(
    std::shared_ptr<WorkspaceLock> lock, const Author& author) {
  const fs::path folder = held_folder(lock->store().folder(), author);
  if (!exists(folder / "changes")) return std::nullopt;
  ChangeSet set = load_change_set(folder / "changes");
  std::string result = read_regular_file(folder / "result", max_held_result_bytes);
  remove_tree(folder);
  if (set.author.step != author.step || set.author.call != author.call) return std::nullopt;
  OverlayChanges found{std::move(set.changes)};
  for (const FileChange& change : found.changes) {
    if (change.before.is_file() && change.after.is_file() && change.generated == 0 &&
        is_live_database(lock->store().real_path(change.path)))
      found.live_databases.insert(change.path);
  }
  return std::pair{PendingChanges{std::move(lock), author, Source::store, std::move(found)},
                   std::move(result)};
}

}  // namespace tenter
