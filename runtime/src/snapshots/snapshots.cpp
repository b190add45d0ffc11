#include <sys/file.h>

#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/runtime/snapshots.hpp>
#include <tenter/shell/secrets.hpp>

#include "async/blocking.hpp"
#include "posix/regular_file.hpp"
#include "snapshots/git.hpp"
#include "snapshots/git_paths.hpp"
#include "snapshots/net_change.hpp"
#include "snapshots/retention.hpp"
#include "snapshots/transaction.hpp"
#include "snapshots/undo.hpp"
#include "snapshots/workspace_lock.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

fs::path resolved(const fs::path& path) {
  const fs::path real = weakly_canonical(absolute(path));
  return real.has_filename() ? real : real.parent_path();
}

void add_notes(const NetChange& change, std::vector<std::string>& notes) {
  const FileState& before = change.before;
  const FileState& after = change.after;
  const bool same_kind = before.exists() && (before.mode & S_IFMT) == (after.mode & S_IFMT);
  if (same_kind && before.mode != after.mode) {
    notes.push_back(fmt::format("{} changed its mode from {:04o} to {:04o}", change.path,
                                before.mode & ALLPERMS, after.mode & ALLPERMS));
  }
  if (change.late)
    notes.push_back("someone else may have changed " + change.path + " before it was recorded");
  if (change.interleaved)
    notes.push_back(change.path + " was also changed between the calls, and that is shown too");
}

/// What is kept out of git is also kept out of a patch that is made to be passed on.
bool is_private_secret(const NetChange& change) {
  return change.ignored && !change.is_only_folder() && holds_secrets(change.path);
}

/// Those that a patch can show. The notes say what became of the others. Blocks.
FileChanges shown_changes(const Store& store, std::span<const ChangeSet> sets, PatchForm form,
                          std::vector<std::string>& notes) {
  FileChanges shown;
  std::set<std::string> generated;
  for (const NetChange& change : net_changes(sets)) {
    if (change.generated > 0) {
      generated.emplace(change.generated_folder());
    } else if (is_git_path(change.path + '/')) {
      continue;
    } else if (change.path.starts_with("../")) {
      if (!change.is_only_folder())
        notes.push_back(change.path + " changed, outside the workspace");
    } else if (form == PatchForm::portable && is_private_secret(change)) {
      notes.push_back(change.path +
                      " changed, but is not shown: it holds secrets, and git ignores it");
    } else if (can_show(store, change.before) && can_show(store, change.after)) {
      add_notes(change, notes);
      shown.push_back(change);
    } else {
      notes.push_back(change.path +
                      " changed, but is not shown: it is large, unreadable, or no longer kept");
    }
  }
  for (const std::string& folder : generated)
    notes.push_back(folder + "/ changed, but is not shown: it is a dependency or build folder");
  return shown;
}

Task<SessionDiff> diff_of(Snapshots snapshots, Journal journal, std::string session,
                          std::optional<int> step, PatchForm form) {
  const StoredSession stored = co_await JournalStore::of(journal)->read(session);
  require_intact(session, stored);
  const WritingHistory history{stored.records};
  if (step) history.require_step(*step);
  if (!history.has_written) co_return SessionDiff{};

  WorkspaceLock lock{snapshots, history.workspace};
  const bool left_open = !stored.claimed && co_await blocking([&] {
    const Store& store = lock.store();
    return (has_unfinished_set(store) || is_manifest_open(store.folder())) &&
           is_directory(history.workspace);
  });
  if (left_open) {
    co_await lock.take();
    co_await lock.recover();
  }
  auto sets =
      co_await slow_blocking([&] { return load_change_sets(lock.store().folder(), session); });
  std::erase_if(sets, [&](const ChangeSet& set) {
    return step && (set.author.call < 0 || set.author.step != *step);
  });

  SessionDiff diff;
  for (const int uncovered :
       history.uncovered_steps(sets, step.value_or(1), step.value_or(history.steps))) {
    diff.notes.push_back(fmt::format(
        "step {} {}, so what it changed is not shown", uncovered,
        stored.claimed && uncovered == history.steps ? "is still running" : "has no snapshot"));
  }
  const FileChanges changes =
      co_await slow_blocking([&] { return shown_changes(lock.store(), sets, form, diff.notes); });
  if (!changes.empty()) diff.patch = co_await shielded(patch_of(lock.store(), changes, form));
  co_return diff;
}

Task<> forget_in(std::vector<Snapshots> all, fs::path workspace,
                 std::vector<std::string> sessions) {
  for (const Snapshots& snapshots : all) {
    if (workspace.empty()) co_return;
    WorkspaceLock lock{snapshots, workspace};
    if (!co_await blocking([&] { return exists(lock.store().folder()); })) continue;
    co_await lock.take();
    co_await slow_blocking([&] {
      take_back_unfinished_set(lock.store());
      drop_sessions(lock.store(), sessions);
    });
  }
}

/// Other sessions keep the old store, so its files are linked and not moved.
void move_session(const fs::path& from, const fs::path& to, const std::string& session) {
  using enum fs::copy_options;
  for (const char* part : {"files", "objects", "refs", "HEAD"}) {
    if (exists(from / part))
      fs::copy(from / part, to / part, recursive | skip_existing | create_hard_links);
  }
  for (const char* kind : {"changes", "held", "rolled-back"}) {
    if (!exists(session_folder(from, kind, session))) continue;
    create_private_folders(to / kind);
    fs::rename(session_folder(from, kind, session), session_folder(to, kind, session));
  }
  fs::remove(to / "size");
}

Task<> follow_move(Snapshots snapshots, Session& session, fs::path workspace) {
  const Session::Use use{session};
  if (workspace == session.workspace()) co_return;
  WorkspaceLock old_lock{snapshots, session.workspace()};
  WorkspaceLock new_lock{snapshots, workspace};
  co_await old_lock.take();
  co_await new_lock.take();
  co_await new_lock.recover();
  co_await slow_blocking([&] {
    move_session(old_lock.store().folder(), new_lock.store().folder(), session.id());
    if (exists(old_lock.store().folder())) drop_sessions(old_lock.store(), {session.id()});
  });
  session.add(record::Moved{workspace});
  session.resources()->workspace = workspace;
  co_await session.commit_or_throw();
}

}  // namespace

Snapshots::Snapshots(const fs::path& state_folder, const SnapshotOptions& options)
    : shared_{std::make_shared<Shared>()} {
  shared_->folder = resolved(state_folder) / (options.max_bytes > 0 ? "snapshots" : "pending");
  shared_->max_bytes = options.max_bytes;
  shared_->excluded.push_back(resolved(state_folder));
  for (const fs::path& path : options.exclude) shared_->excluded.push_back(resolved(path));
}

Task<SessionDiff> Snapshots::diff(Journal journal, std::string session_id, std::optional<int> step,
                                  PatchForm form) const {
  return diff_of(*this, std::move(journal), std::move(session_id), step, form);
}

Task<UndoReport> Snapshots::undo(AgentState& state, UndoOptions options) const {
  return shielded(undo_session(*this, Session::of(state), options));
}

Task<> Snapshots::forget(fs::path workspace, std::vector<std::string> session_ids) const {
  // A session may have run both with a history and without.
  const fs::path state = shared_->folder.parent_path();
  std::vector all{*this, Snapshots{state, {.max_bytes = shared_->max_bytes > 0 ? 0U : 1U}}};
  return forget_in(std::move(all), std::move(workspace), std::move(session_ids));
}

Task<> Snapshots::follow(AgentState& state, const Workspace& workspace) const {
  return follow_move(*this, Session::of(state), workspace.root());
}

void Snapshots::free_space(const std::vector<std::string>& session_ids) const {
  std::error_code missing;
  for (const fs::path& folder : fs::directory_iterator{shared_->folder, missing}) {
    const auto is_there = [&](const std::string& id) {
      return exists(session_folder(folder, "changes", id), missing);
    };
    if (std::ranges::none_of(session_ids, is_there)) continue;
    const Descriptor lock = open_regular_file(folder.native() + ".lock");
    const Store store{folder, {}};
    if (::flock(lock.get(), LOCK_EX | LOCK_NB) == 0 && !has_unfinished_set(store))
      drop_sessions(store, session_ids);
  }
}

}  // namespace tenter
