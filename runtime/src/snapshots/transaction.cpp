#include "snapshots/transaction.hpp"

#include <unistd.h>

#include <algorithm>

#include <tenter/io/text.hpp>

#include "log/log.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

fs::path plan_in(const Store& store) {
  return store.folder() / "plan";
}

void flush_drafts(const Store& store, const FileChanges& changes, const Drafts& drafts) {
  if (!drafts.may_move) return;
  std::vector<std::string> files;
  for (const FileChange& change : changes) {
    if (change.after.is_file()) files.push_back(drafts.of(store.real_path(change.path)));
  }
  flush_paths(files);
}

/// Whether what is at the path is the set's own doing, though it may be cut short.
bool is_ours(Store& store, const FileChange& change, const std::string& real) {
  const struct stat now = lstat_of(real);
  if (now.st_mode == 0)
    return !change.after.exists() || change.before.is_folder() != change.after.is_folder();
  if (S_ISDIR(now.st_mode)) return change.after.is_folder();
  // After a power cut, a new file can have its name and none of its bytes.
  const bool is_cut_short = change.after.is_file() && (change.in_place || now.st_size == 0);
  return is_cut_short || store.matches(real, change.after);
}

/// What is in a file that was being overwritten may be half of ours, or the user's later work.
void put_aside(const Store& store, const Author& author, const FileChange& change) {
  const fs::path copy = rolled_back_file(store.folder(), author, change.path);
  std::error_code error;
  create_private_folders(copy.parent_path());
  if (fs::copy_file(store.real_path(change.path), copy, fs::copy_options::overwrite_existing,
                    error))
    log_warning("what {} held is kept as {}", printable_line(change.path),
                printable_line(copy.string()));
}

/// `untouched` is a path at which the set stopped because someone else had changed it.
void take_back(Store& store, const ChangeSet& set, std::string_view untouched = {}) {
  FolderCheck folders{store};
  std::set<std::string_view> tidied;
  FileChanges back;
  for (const FileChange& change : set.changes) {
    const std::string real = store.real_path(change.path);
    // The set has put a symlink or a file in the place of a folder, which is taken back first.
    if (const auto obstacle = folders.obstacle_to(change.path); !obstacle.empty()) {
      if (change.before.exists() &&
          std::ranges::binary_search(back, obstacle, std::less{}, &FileChange::path))
        back.push_back(reverse_of(change, {}, {}));
      continue;
    }
    if (tidied.insert(parent_of(change.path)).second)
      ::unlink(fmt::format("{}/{}", parent_of(real), placement_draft).c_str());
    if (change.path == untouched || store.matches(real, change.before) ||
        !is_ours(store, change, real))
      continue;
    if (change.in_place && !store.matches(real, change.after)) put_aside(store, set.author, change);
    const struct stat now = lstat_of(real);
    back.push_back(reverse_of(change, {now.st_mode}, now));
    back.back().in_place = change.in_place;
    back.back().modified = change.seen.modified;
  }
  for (const auto& [path, reason] : place(store, back, {}, OnPlacementFailure::go_on))
    log_error("{} could not be put back: {}", printable_line(path), printable_line(reason));
  fs::remove(plan_in(store));
  flush_paths({store.folder()});
}

}  // namespace

std::vector<PlacementFailure> apply_set(Store& store, ChangeSet& set, int number,
                                        const Drafts& drafts, OnPlacementFailure on_failure) {
  const fs::path record = change_set_file(store.folder(), set.author.session, number);
  flush_drafts(store, set.changes, drafts);
  save_change_set(plan_in(store), set);
  flush_paths({store.folder()});

  auto failures = place(store, set.changes, drafts, on_failure);
  if (!failures.empty() && on_failure == OnPlacementFailure::stop) {
    const auto& [path, reason] = failures.front();
    take_back(store, set, reason == changed_by_another ? std::string_view{path} : "");
    return failures;
  }
  if (!failures.empty()) {
    std::set<std::string_view> failed;
    for (const PlacementFailure& failure : failures) failed.insert(failure.path);
    std::erase_if(set.changes,
                  [&](const FileChange& change) { return failed.contains(change.path); });
    save_change_set(plan_in(store), set);
  }
  fs::rename(plan_in(store), record);
  flush_paths({record.parent_path(), store.folder()});
  return failures;
}

bool has_unfinished_set(const Store& store) {
  return lstat_of(plan_in(store)).st_mode != 0;
}

void take_back_unfinished_set(Store& store) {
  if (!has_unfinished_set(store)) return;
  const ChangeSet set = load_change_set(plan_in(store));
  take_back(store, set);
  log_warning("step {} of the session {} was interrupted while it changed files, and is taken back",
              set.author.step, printable_line(set.author.session));
}

FileChange reverse_of(const FileChange& change, FileState now, const struct stat& status) {
  return {.path = change.path,
          .before = std::move(now),
          .after = change.before,
          .ignored = change.ignored,
          .generated = change.generated,
          .seen = Stamp::of(status)};
}

std::string_view FolderCheck::obstacle_to(std::string_view path) {
  const std::string_view folder = parent_of(path);
  if (folder.empty() || is_above_workspace(folder) || clear_.contains(folder)) return {};
  if (const std::string_view above = obstacle_to(folder); !above.empty()) return above;
  const auto mode = lstat_of(store_.real_path(folder)).st_mode;
  if (mode != 0 && !S_ISDIR(mode)) return folder;
  clear_.emplace(folder);
  return {};
}

}  // namespace tenter
