#include "snapshots/undo.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>

#include "async/blocking.hpp"
#include "async/uncancellable.hpp"
#include "snapshots/git.hpp"
#include "snapshots/transaction.hpp"
#include "snapshots/undo_plan.hpp"
#include "snapshots/workspace_lock.hpp"

namespace tenter {
namespace {

/// An undo is a change set too, filed under the step that it followed. So going back to a step
/// means reversing all that came after it, earlier undos included.
std::span<const ChangeSet> sets_to_reverse(std::span<const ChangeSet> sets,
                                           const UndoOptions& options) {
  if (!options.redo) {
    return {std::ranges::find_if(
                sets, [&](const ChangeSet& set) { return set.author.step >= options.to_step; }),
            sets.end()};
  }
  std::vector<const ChangeSet*> undos;
  for (const ChangeSet& set : sets) {
    if (set.author.call == Author::undo && !set.changes.empty()) undos.push_back(&set);
    if (set.author.call == Author::redo && !undos.empty()) undos.pop_back();
  }
  if (undos.empty()) throw std::invalid_argument{"the session has no undo to take back"};
  return {undos.back(), 1};
}

/// Lists what `back` restores and removes. A folder is named only if nothing in it is.
void describe(const FileChanges& back, UndoReport& report) {
  std::set<std::string_view> parents;
  for (const FileChange& change : back) parents.insert(parent_of(change.path));
  std::map<std::string, bool> is_removed;
  for (const FileChange& change : back) {
    std::string name = reported_name(change);
    const bool is_whole = name.size() <= change.path.size() + 1 && name.starts_with(change.path);
    if (change.is_only_folder() && !name.ends_with('/')) {
      if (change.before.exists() != change.after.exists() && parents.contains(change.path))
        continue;
      name += '/';
    }
    is_removed.emplace(std::move(name), is_whole && !change.after.exists());
  }
  report.restored = report.removed = {};
  for (const auto& [name, removed] : is_removed)
    (removed ? report.removed : report.restored).push_back(name);
}

/// Completes "The user …".
std::string summary_of(const UndoReport& report, const UndoOptions& options) {
  const bool is_whole =
      report.left_alone.empty() && report.failed.empty() && report.not_undoable.empty();
  std::string text = options.redo
                         ? fmt::format("took back {}the last undo", is_whole ? "" : "part of ")
                         : fmt::format("undid {} changes to files since just before step {}",
                                       is_whole ? "all" : "some of the", options.to_step);
  if (!report.restored.empty()) text += "; the undo restored " + names_of(report.restored);
  if (!report.removed.empty()) text += "; the undo removed " + names_of(report.removed);
  return text;
}

void note_left_alone(record::Undone& undone, std::span<const UndoReport::LeftAlone> files) {
  constexpr std::size_t max_recorded = 1000;
  for (const auto& [path, reason] : files.first(std::min(files.size(), max_recorded)))
    undone.left_alone.push_back({path, reason});
  if (files.size() > max_recorded) undone.left_alone_total = files.size();
}

record::Undone record_of(const UndoReport& report, const UndoOptions& options) {
  record::Undone undone{.summary = summary_of(report, options),
                        .is_redo = options.redo,
                        .not_undoable = report.not_undoable};
  if (!options.redo) undone.to_step = options.to_step;
  std::vector<UndoReport::LeftAlone> staying = report.left_alone;
  staying.insert(staying.end(), report.failed.begin(), report.failed.end());
  note_left_alone(undone, staying);
  return undone;
}

class Undo {
 public:
  Undo(const Snapshots& snapshots, Session& session, const UndoOptions& options)
      : use_{session},
        lock_{snapshots, session.workspace()},
        session_{session},
        options_{options} {}

  /// Changes no file.
  Task<> plan() {
    co_await session_.commit_or_throw();
    const WritingHistory history{(co_await session_.store()->read(session_.id())).records};
    history.require_step(options_.to_step);
    if (!history.has_written && !options_.redo) co_return;
    co_await blocking([&] { require_workspace(history.workspace); });

    co_await lock_.take();
    co_await lock_.recover();
    Store& store = lock_.store();
    std::vector<FileState> needed;
    co_await slow_blocking([&] {
      const auto all = load_change_sets(store.folder(), session_.id());
      const auto sets = sets_to_reverse(all, options_);
      changes_ = net_changes(sets);
      for (const NetChange& change : changes_) needed.push_back(change.before);
      if (!options_.redo)
        report.not_undoable = history.uncovered_steps(sets, options_.to_step, history.steps);
    });
    co_await unpack(store, std::move(needed));
  }

  Task<> carry_out() {
    if (changes_.empty()) co_return;
    Store& store = lock_.store();
    ChangeSet set{{session_.id(), session_.step(), options_.redo ? Author::redo : Author::undo}};
    co_await slow_blocking([&] {
      set.changes = plan_undo(store, changes_, options_.force, report);
      describe(set.changes, report);
    });
    if (set.changes.empty()) co_return;
    // First, so that the model hears of an undo even if a crash follows it.
    session_.add(record_of(report, options_));
    co_await session_.commit_or_throw();

    std::vector<std::string> failed;
    co_await slow_blocking([&] {
      lock_.require_lock();
      lock_.flush();
      const int number = next_change_set_number(store.folder(), session_.id());
      for (auto& [path, reason] : apply_set(store, set, number, {}, OnPlacementFailure::go_on)) {
        failed.push_back(path);
        report.failed.push_back({std::move(path), std::move(reason)});
      }
      describe(set.changes, report);
      lock_.enforce_limit();
    });
    if (!failed.empty()) {
      record::Undone failure{"could not undo " + names_of(failed)};
      note_left_alone(failure, std::span{report.failed}.last(failed.size()));
      session_.add(std::move(failure));
    }
    co_await session_.commit_or_throw();
  }

  UndoReport report;

 private:
  static void require_workspace(const std::filesystem::path& workspace) {
    if (S_ISDIR(lstat_of(workspace).st_mode)) return;
    throw std::invalid_argument{
        fmt::format("the workspace {} is no longer a folder; if it was renamed, name the new one "
                    "with --workspace",
                    workspace.string())};
  }

  Session::Use use_;
  WorkspaceLock lock_;
  Session& session_;
  UndoOptions options_;
  std::vector<NetChange> changes_;
};

}  // namespace

Task<UndoReport> undo_session(Snapshots snapshots, Session& session, UndoOptions options) {
  Undo undo{snapshots, session, options};
  co_await interruptible(undo.plan());
  co_await uncancellable(undo.carry_out());
  co_return std::move(undo.report);
}

}  // namespace tenter
