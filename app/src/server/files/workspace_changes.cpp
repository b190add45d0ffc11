#include "server/files/workspace_changes.hpp"

#include <unistd.h>

#include <fmt/format.h>

#include <tenter/io/deadline.hpp>
#include <tenter/io/text.hpp>

#include "assembly/assembly.hpp"
#include "async/blocking.hpp"
#include "async/scope_exit.hpp"
#include "posix/regular_file.hpp"
#include "server/files/paths.hpp"
#include "server/files/staging.hpp"
#include "server/http/message.hpp"
#include "snapshots/transaction.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr Duration lock_patience = 20s;
/// Stands for a session in the transaction's record, which is not kept.
constexpr const char* uploader = "upload";

/// With snapshots turned off, runs take their lock in another folder.
Snapshots snapshots_in_use(const Agent& agent) {
  const Settings& settings = policy_of(agent).settings();
  return settings.snapshot_bytes > 0 ? agent.snapshots()
                                     : Snapshots{settings.state_folder, {.max_bytes = 0}};
}

Task<> take(std::shared_ptr<WorkspaceLock> lock) {
  co_await lock->take();
}

[[noreturn]] void throw_other_kind(const std::string& path, bool is_folder) {
  throw HttpError{409, fmt::format("{} is {}a folder in the workspace; delete it first",
                                   preview(path), is_folder ? "" : "not ")};
}

/// Whether the draft differs from what is `present`. If so, it is made to differ in its stamp too,
/// since that is how a transaction that is taken back tells the two apart.
bool prepare_draft(const std::string& draft, const std::string& present, const Stamp& old) {
  const Stamp fresh = Stamp::of(lstat_of(draft));
  if (!S_ISREG(old.mode) || fresh.mode != old.mode || fresh.size != old.size) return true;
  if (have_same_bytes(draft, present)) return false;
  if (fresh.modified == old.modified)
    set_modified_time(open_regular_file(draft), std::max(file_clock_now(), old.modified + 1));
  return true;
}

/// Keeps the old versions, so that they can be put back. Gives how many files are there already.
std::size_t list_changes(Store& store, const Upload& upload, FileChanges& changes) {
  std::size_t replaced = 0;
  std::optional<std::string_view> entered;
  Descriptor folder;
  for (const auto& [path, kind] : upload.entries) {
    if (std::exchange(entered, parent_of(path)) != parent_of(path))
      folder = find_parent({store.workspace(), store.real_path(path)});
    // Through the descriptor, because a background command could make the path lead elsewhere.
    const std::string present =
        fmt::format("/proc/self/fd/{}/{}", folder.get(), fs::path{path}.filename().native());
    const Stamp old = folder ? Stamp::of(lstat_of(present)) : Stamp{};
    if (old.mode == 0) {
      changes.push_back({.path = path});
      continue;
    }
    if (S_ISDIR(old.mode) != (kind == Upload::Kind::folder))
      throw_other_kind(path, S_ISDIR(old.mode));
    if (S_ISDIR(old.mode)) continue;
    ++replaced;
    if (!prepare_draft(upload.folder / path, present, old)) {
      fs::remove(upload.folder / path);  // so that it is not flushed for nothing
      continue;
    }
    const FileState before = store.save(present, Naming::by_stamp, Store::Keep::link);
    changes.push_back({.path = path, .before = before, .seen = old});
    if (!store.has(before)) throw_disk_full();
  }
  // Only now, since drafts that are hard links share their time.
  for (FileChange& change : changes) {
    change.after = store.save(upload.folder / change.path, Naming::by_stamp, Store::Keep::nothing);
    change.modified = Store::time_of(change.after);
  }
  return replaced;
}

std::size_t apply(WorkspaceLock& lock, const Upload& upload) {
  Store& store = lock.store();
  if (!is_directory(symlink_status(store.workspace())))
    throw HttpError{409, "the session's workspace has been removed; create a new session"};
  ChangeSet set{{uploader}};
  const ScopeExit forget{[&] {
    if (has_unfinished_set(store)) return;
    remove_tree(session_folder(store.folder(), "changes", uploader));
    for (const FileChange& change : set.changes) {
      if (change.before.has_object()) ::unlink(store.file_of(change.before).c_str());
    }
  }};
  const std::size_t replaced = list_changes(store, upload, set.changes);
  lock.require_lock();
  lock.flush();
  const Drafts drafts{upload.folder, store.workspace(), true, true};
  const auto failures = apply_set(store, set, 1, drafts, OnPlacementFailure::stop);
  if (!failures.empty()) {
    throw HttpError{409, fmt::format("nothing was changed, because of {} ({}); try again",
                                     preview(failures[0].path), failures[0].reason)};
  }
  return replaced;
}

}  // namespace

Task<std::shared_ptr<WorkspaceLock>> lock_workspace(const Agent& agent, fs::path workspace) {
  auto lock = std::make_shared<WorkspaceLock>(snapshots_in_use(agent), workspace);
  try {
    co_await with_timeout(lock_patience, take(lock));
  } catch (const TimedOut&) {
    throw HttpError{409, "a call is still writing in the workspace; try again when it has ended",
                    5s, "workspace_busy"};
  }
  co_await lock->recover();
  co_return lock;
}

Task<> settle_workspace(const Agent& agent, fs::path workspace) {
  WorkspaceLock unlocked{snapshots_in_use(agent), workspace};
  if (co_await slow_blocking([&] { return has_unfinished_set(unlocked.store()); }))
    co_await lock_workspace(agent, workspace);
}

void Upload::add(std::string_view path, Kind kind) {
  const auto [entry, is_new] = entries.emplace(path, kind);
  if ((entry->second == Kind::folder) != (kind == Kind::folder)) {
    throw std::invalid_argument{fmt::format(
        "the archive has {} both as a folder and as a file or symlink; pack only one of them",
        preview(path))};
  }
  entry->second = kind;
  if (is_new) path_bytes += path.size();
  if (is_new && !parent_of(path).empty()) add(parent_of(path), Kind::folder);
}

Task<std::size_t> place_upload(const Agent& agent, fs::path workspace, Upload upload) {
  const auto lock = co_await lock_workspace(agent, std::move(workspace));
  // A large one is also freed off the loop.
  co_return co_await slow_blocking([&] { return apply(*lock, Upload{std::move(upload)}); });
}

}  // namespace tenter::app
