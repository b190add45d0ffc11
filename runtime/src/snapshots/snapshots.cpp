#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/runtime/snapshots.hpp>

#include "async/blocking.hpp"
#include "snapshots/net_change.hpp"
#include "snapshots/undo.hpp"
#include "snapshots/workspace_lock.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

fs::path resolved(const fs::path& path) {
  const fs::path real = weakly_canonical(absolute(path));
  return real.has_filename() ? real : real.parent_path();
}

std::optional<std::string> note_on(const FileChange& change) {
  const FileState& before = change.before;
  const FileState& after = change.after;
  if (!before.is_saved() || !after.is_saved()) {
    return fmt::format(
        "{} changed, but was not saved: it is very large, unreadable, or was ignored", change.path);
  }
  const bool same_kind = before.exists() && (before.mode & S_IFMT) == (after.mode & S_IFMT);
  if (same_kind && before.mode != after.mode) {
    return fmt::format("{} changed its mode from {:04o} to {:04o}", change.path,
                       before.mode & ALLPERMS, after.mode & ALLPERMS);
  }
  return std::nullopt;
}

Task<SessionDiff> diff_of(Snapshots snapshots, Journal journal, std::string session,
                          std::optional<int> step) {
  const StoredSession stored = co_await JournalStore::of(journal)->read(session);
  require_intact(session, stored);
  const WritingHistory history{stored.records};
  if (step) history.require_step(*step);
  if (history.writing_calls.empty()) co_return SessionDiff{};

  WorkspaceLock lock{snapshots, history.workspace};
  const bool left_open = !stored.claimed && co_await blocking([&] {
    const auto open = load_manifest(lock.store()).open;
    return open && open->author.session == session && is_directory(history.workspace);
  });
  if (left_open) {
    co_await lock.take();
    co_await lock.recover();
  }
  auto sets = co_await blocking([&] { return load_change_sets(lock.store(), session); });
  // An undo that calls followed is part of the way to their result.
  const auto is_undo = [](const ChangeSet& set) { return set.author.call == Author::undo; };
  while (!sets.empty() && is_undo(sets.back())) sets.pop_back();
  std::erase_if(sets, [&](const ChangeSet& set) {
    return step && (is_undo(set) || set.author.step != *step);
  });

  SessionDiff diff;
  for (const int uncovered :
       history.uncovered_steps(sets, step.value_or(1), step.value_or(history.steps))) {
    diff.notes.push_back(fmt::format(
        "step {} {}, so what it changed is not shown", uncovered,
        stored.claimed && uncovered == history.steps ? "is still running" : "has no snapshot"));
  }
  const std::vector<NetChange> net = net_changes(sets);
  for (const NetChange& change : net) {
    if (auto note = note_on(change)) diff.notes.push_back(std::move(*note));
    if (change.late)
      diff.notes.push_back(change.path + " was changed after the session had crashed");
    if (change.interleaved)
      diff.notes.push_back(change.path +
                           " was also changed between the calls, and that is shown too");
  }
  const std::vector<FileChange> changes{net.begin(), net.end()};
  if (!changes.empty()) diff.patch = co_await shielded(lock.git().diff(changes));
  co_return diff;
}

Task<> forget_in(Snapshots snapshots, fs::path workspace, std::vector<std::string> sessions) {
  if (workspace.empty()) co_return;
  WorkspaceLock lock{snapshots, std::move(workspace)};
  if (!co_await blocking([&] { return exists(lock.store() / "objects"); })) co_return;
  co_await lock.take();
  co_await blocking([&] { drop_sessions(lock.store(), sessions); });
}

}  // namespace

Snapshots::Snapshots(const fs::path& state_folder, const SnapshotOptions& options)
    : shared_{std::make_shared<Shared>()} {
  shared_->folder = resolved(state_folder) / "snapshots";
  shared_->excluded.push_back(resolved(state_folder));
  for (const fs::path& path : options.exclude) shared_->excluded.push_back(resolved(path));
}

Task<SessionDiff> Snapshots::diff(Journal journal, std::string session_id,
                                  std::optional<int> step) const {
  return diff_of(*this, std::move(journal), std::move(session_id), step);
}

Task<UndoReport> Snapshots::undo(AgentState& state, UndoOptions options) const {
  return shielded(undo_session(*this, Session::of(state), options));
}

Task<> Snapshots::forget(fs::path workspace, std::vector<std::string> session_ids) const {
  return forget_in(*this, std::move(workspace), std::move(session_ids));
}

}  // namespace tenter
