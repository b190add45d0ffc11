#include "fork/fork.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/git.hpp>

#include "async/blocking.hpp"
#include "async/uncancellable.hpp"
#include "fork/destination.hpp"
#include "fork/git_pointers.hpp"
#include "fork/later_edits.hpp"
#include "fork/recorded_files.hpp"
#include "fork/virtualenvs.hpp"
#include "posix/regular_file.hpp"
#include "session/session.hpp"
#include "snapshots/git.hpp"
#include "snapshots/git_paths.hpp"
#include "snapshots/net_change.hpp"
#include "snapshots/retention.hpp"
#include "snapshots/undo_plan.hpp"
#include "snapshots/workspace_lock.hpp"
#include "store/sql_store.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_surveyed_sessions = 100;

/// Every step from the point on must have its snapshots.
void require_covered(const ForkPoint& point, const WritingHistory& history,
                     std::span<const ChangeSet> later) {
  std::set<int> steps = point.writing_steps;
  for (const ChangeSet& set : later) steps.erase(set.author.step);
  for (const int step : history.uncovered_steps(later, point.step, history.steps))
    steps.insert(step);
  if (steps.empty()) return;
  throw std::invalid_argument{
      fmt::format("step {0} has no snapshot, so the files from before it are not known; fork at a "
                  "step after {0}",
                  *steps.rbegin())};
}

/// Those that release 1.0.0 may have stored as git objects.
std::vector<FileState> blobs_in(const RecordedChanges& changes) {
  std::vector<FileState> states;
  for (const auto& [path, versions] : changes.versions) {
    if (versions.found) states.push_back(versions.found->state);
  }
  for (const ChangeSet& set : changes.earlier) {
    for (const FileChange& change : set.changes)
      states.insert(states.end(), {change.before, change.after});
  }
  return states;
}

class Fork {
 public:
  Fork(const Snapshots& snapshots, std::shared_ptr<JournalStore> journal,
       const WritingHistory& history, ForkPoint& point, const PathMap& paths)
      : journal_{std::move(journal)},
        history_{history},
        point_{point},
        paths_{paths},
        original_{snapshots, paths.source()},
        lock_{snapshots, paths.destination()},
        tree_{paths} {}

  Task<> make_files() {
    co_await slow_blocking([this] { require_usable(paths_); });
    // Of two forks into one folder, the second finds it full.
    co_await lock_.take();
    co_await slow_blocking([this] { destination_.emplace(paths_.destination()); });
    co_await lock_.recover();
    while (co_await slow_blocking([this] { return tree_.copy_some(); })) {
    }
    note("could not be read, and are left out", tree_.unreadable());

    Store& store = original_.store();
    const std::set<std::string> ended = co_await survey_sessions();
    std::vector<FileState> packed;
    co_await slow_blocking([&] {
      changes_ = read_changes(store, tree_, point_, ended);
      require_covered(point_, history_, changes_.later);
      if (!exists(store.folder() / "objects")) return;
      create_private_folders(store.folder() / "files");
      packed = blobs_in(changes_);
    });
    co_await unpack(store, std::move(packed));
    std::set<std::string> stayed;
    co_await slow_blocking([&] {
      stayed = reverse_changes(tree_, store, changes_);
      note("led to a repository outside the workspace, and are left out",
           redirect_git_pointers(tree_));
    });
    LaterEdits edits = co_await shielded(
        reverse_later_edits(tree_, store, changes_, point_, lock_.store().folder() / "drafts"));
    co_await slow_blocking([&] {
      redirect_virtualenvs(tree_);
      edits.kept.merge(stayed);
      finish(edits);
    });
  }

  void keep() { destination_.reset(); }

  Task<> discard() {
    if (!destination_) co_return;
    co_await slow_blocking([this] {
      destination_->remove();
      if (exists(lock_.store().folder())) drop_sessions(lock_.store(), {report.session_id});
    });
  }

  ForkReport report{new_session_id()};

 private:
  /// Gives the workspace's sessions that have not run since the point, and notes the others' calls.
  Task<std::set<std::string>> survey_sessions() {
    const SessionQuery query{.workspace = paths_.source(), .limit = SIZE_MAX};
    std::set<std::string> ended;
    std::size_t read = 0;
    const std::vector<SessionSummary> sessions = co_await journal_->list(query);
    for (const SessionSummary& one : sessions) {
      const bool has_ended = one.status != running_status && one.status != interrupted_status;
      if (has_ended && file_time_of(one.updated) <= point_.time) {
        ended.insert(one.session_id);
      } else if (one.status != interrupted_status && ++read <= max_surveyed_sessions) {
        const StoredSession stored = co_await journal_->read(one.session_id);
        co_await computing([&] { point_.add_calls(stored.records); });
      }
    }
    co_return ended;
  }

  void finish(const LaterEdits& edits) {
    note("were changed since by someone else, and have the last version known from before",
         edits.restored);
    note("were created since by someone else, and are left out", edits.removed);
    note("are as they are now, because no earlier version is known", edits.kept);
    if (paths_.reach() == Reach::repository && tree_.at(".git").mode == 0) {
      if (const fs::path top = working_tree_of(paths_.source().parent_path()); !top.empty())
        report.notes.push_back(to_utf8(fmt::format(
            "The repository {} around the workspace is not part of the fork", top.native())));
    }
    if (std::ranges::any_of(edits.kept, [](const auto& path) { return path.ends_with('/'); }))
      renew_restored(edits);

    if (lock_.keeps_history()) {
      inherit_changes(lock_.store(), report.session_id, std::move(changes_.earlier),
                      original_.store(), paths_);
      lock_.enforce_limit();
    }
    if (const mode_t mode = destination_->own_mode(); mode != 0) tree_.put("", {mode}, {}, 0);
    tree_.finish();
  }

  /// A build folder is from a later time, so `make` must not take its sources for older.
  void renew_restored(const LaterEdits& edits) const {
    const auto renew = [&](const std::string& path) {
      if (S_ISREG(tree_.at(path).mode) && !is_git_path(path))
        ::utimensat(AT_FDCWD, tree_.real_path(path).c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
    };
    std::ranges::for_each(edits.restored, renew);
    for (const auto& [path, versions] : changes_.versions) {
      if (versions.found && versions.found->state.is_blob()) renew(path);
    }
  }

  void note(std::string_view what, const std::ranges::range auto& paths) {
    if (paths.empty()) return;
    const std::vector<std::string> names{paths.begin(), paths.end()};
    report.notes.push_back(fmt::format("These {}: {}", what, names_of(names)));
  }

  std::shared_ptr<JournalStore> journal_;
  const WritingHistory& history_;
  ForkPoint& point_;
  const PathMap& paths_;
  /// It is never taken.
  WorkspaceLock original_;
  WorkspaceLock lock_;
  std::optional<ForkFolder> destination_;
  TreeCopy tree_;
  RecordedChanges changes_;
};

Task<bool> store_in(std::shared_ptr<JournalStore> journal, std::string id,
                    std::vector<Record> records) {
  co_await journal->append(id, 0, std::move(records));
  journal->release(id);
  co_return true;
}

}  // namespace

Task<ForkReport> fork_session(Snapshots snapshots, std::shared_ptr<JournalStore> journal,
                              std::string session, ForkOptions options, Reach reach,
                              ForkWriter write) {
  StoredSession stored = co_await journal->read(session);
  require_intact(session, stored);
  const WritingHistory history{stored.records};
  ForkPoint point =
      co_await computing([&] { return ForkPoint{session, stored.records, options.to_step}; });
  WorkspaceLock original{snapshots, history.workspace};
  const PathMap paths = co_await blocking([&] {
    std::vector<std::string> excluded = original.excluded_paths();
    for (std::string& path : excluded) path = original.store().real_path(path);
    return PathMap{history.workspace, destination_named(options.workspace), std::move(excluded),
                   reach};
  });

  Fork fork{snapshots, journal, history, point, paths};
  fork.report.step = point.step;
  std::exception_ptr failure;
  try {
    co_await interruptible(fork.make_files());
    std::vector<Record> records = co_await computing([&] {
      return records_of_fork(std::move(stored.records), point, paths, fork.report.notes);
    });
    std::get<record::Forked>(records.back().body).was_unsigned = !stored.is_authentic;
    Task<bool> writing = write(fork.report.session_id, std::move(records));
    try {
      if (co_await uncancellable(std::move(writing))) co_return std::move(fork.report);
    } catch (const Outage&) {
      fork.keep();  // The records may have been stored.
      throw;
    }
  } catch (...) {
    failure = std::current_exception();
  }
  co_await uncancellable(fork.discard());
  if (failure) std::rethrow_exception(failure);
  co_return ForkReport{};
}

Task<ForkReport> Snapshots::fork(const Journal& journal, std::string session_id,
                                 ForkOptions options) const {
  const std::shared_ptr<JournalStore>& store = JournalStore::of(journal);
  return shielded(fork_session(*this, store, std::move(session_id), std::move(options),
                               Reach::repository, std::bind_front(store_in, store)));
}

}  // namespace tenter
