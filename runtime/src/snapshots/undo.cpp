#include "snapshots/undo.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "async/uncancellable.hpp"
#include "snapshots/net_change.hpp"
#include "snapshots/restore.hpp"
#include "snapshots/workspace_lock.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_named_files = 50;

/// An undo is a change set too, filed under the step that it followed. So going back to a step
/// means reversing all that came after it, earlier undos included.
std::span<const ChangeSet> sets_to_reverse(std::span<const ChangeSet> sets,
                                           const UndoOptions& options) {
  if (!options.redo) {
    return {std::ranges::find_if(
                sets, [&](const ChangeSet& set) { return set.author.step >= options.to_step; }),
            sets.end()};
  }
  const auto latest = std::find_if(sets.rbegin(), sets.rend(), [](const ChangeSet& set) {
    return set.author.call == Author::undo && !set.changes.empty();
  });
  if (latest == sets.rend()) throw std::invalid_argument{"the session has no undo to take back"};
  return {&*latest, 1};
}

/// Why a path must stay as it is; empty if it need not.
std::string_view objection_to(const NetChange& change, const FileState& now, bool force) {
  if (!change.before.is_saved())
    return "its earlier content was not saved: it was very large, unreadable, ignored or no "
           "regular file";
  if (!now.is_saved())
    return "it is very large, unreadable or no regular file, so the undo could not be taken back";
  if (force) return {};
  if (now != change.after) return "someone else has changed it since";
  if (change.interleaved) return "someone else changed it between the session's calls";
  if (change.late) return "it was changed after the session had crashed";
  return {};
}

std::string names_of(std::span<const std::string_view> paths) {
  const auto named = paths.first(std::min(paths.size(), max_named_files));
  return to_utf8(fmt::format(
      "{}{}", fmt::join(named, ", "),
      named.size() < paths.size() ? fmt::format(" and {} more", paths.size() - named.size()) : ""));
}

/// Completes "The user …".
std::string summary_of(std::span<const FileChange> changes, const UndoOptions& options) {
  std::vector<std::string_view> restored;
  std::vector<std::string_view> removed;
  for (const FileChange& change : changes) {
    if (is_only_folder(change) && change.before.exists() != change.after.exists()) continue;
    (change.before.exists() ? restored : removed).emplace_back(change.path);
  }
  if (restored.empty() && removed.empty()) return {};
  std::string text =
      options.redo
          ? "took back the last undo"
          : fmt::format("undid all changes to files since just before step {}", options.to_step);
  if (!restored.empty()) text += "; the undo restored " + names_of(restored);
  if (!removed.empty()) text += "; the undo removed " + names_of(removed);
  return text;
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
    if (history.writing_calls.empty() && !options_.redo) co_return;

    std::ignore =
        co_await blocking([&] { return Workspace{history.workspace}; });  // It must still be there.
    co_await lock_.take();
    co_await lock_.recover();
    const auto all =
        co_await blocking([&] { return load_change_sets(lock_.store(), session_.id()); });
    const auto sets = sets_to_reverse(all, options_);
    changes_ = net_changes(sets);
    if (!options_.redo)
      report.not_undoable = history.uncovered_steps(sets, options_.to_step, history.steps);
  }

  Task<> carry_out() {
    if (changes_.empty()) co_return;
    std::vector<std::string> paths;
    paths.reserve(changes_.size());
    for (const NetChange& change : changes_) paths.push_back(change.path);
    co_await lock_.open({session_.id(), session_.step(), Author::undo}, std::move(paths));

    std::exception_ptr failure;
    try {
      const std::vector<FileChange> safe = co_await blocking([this] { return safe_changes(); });
      // First, so that the model hears of an undo that a crash cuts short.
      if (auto summary = summary_of(safe, options_); !summary.empty())
        session_.add(record::Undone{std::move(summary)});
      co_await session_.commit_or_throw();
      co_await restore(lock_.git(), session_.workspace(), safe, report);
    } catch (...) {
      failure = std::current_exception();  // What was done so far must still go on record.
    }
    std::ranges::reverse(report.removed);
    std::vector<std::string_view> failed;
    failed.reserve(report.failed.size());
    for (const auto& file : report.failed) failed.emplace_back(file.path);
    if (!failed.empty()) session_.add(record::Undone{"could not undo " + names_of(failed)});
    co_await lock_.close();
    co_await session_.commit_or_throw();
    if (failure) std::rethrow_exception(failure);
  }

  UndoReport report;

 private:
  std::vector<FileChange> safe_changes() {
    std::vector<FileChange> safe;
    for (const NetChange& change : changes_) {
      FileState now = lock_.state_of(change.path);
      if (now == change.before) continue;
      if (const auto objection = objection_to(change, now, options_.force); !objection.empty()) {
        report.left_alone.push_back({change.path, std::string{objection}});
      } else if (is_behind_non_folder(change.path, safe)) {
        report.left_alone.push_back({change.path, "someone else has replaced its folder"});
      } else if (change.before.has_object() && !lock_.git().has(change.before.content)) {
        report.failed.push_back(
            {change.path, "its saved content is missing from " + lock_.store().string()});
      } else {
        safe.push_back({change.path, change.before, std::move(now)});
      }
    }
    return safe;
  }

  /// `safe` is sorted, and has the folders that will be put back.
  [[nodiscard]] bool is_behind_non_folder(const std::string& path,
                                          std::span<const FileChange> safe) const {
    for (auto slash = path.find('/'); slash != std::string::npos;
         slash = path.find('/', slash + 1)) {
      const std::string above = path.substr(0, slash);
      const FileState state = lock_.state_of(above);
      if (state.exists() && !state.is_folder())
        return !std::ranges::binary_search(safe, above, {}, &FileChange::path);
    }
    return false;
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
