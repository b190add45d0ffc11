#include "loop/recovery.hpp"

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "changes/description.hpp"
#include "changes/pending_changes.hpp"
#include "log/log.hpp"
#include "loop/change_judges.hpp"
#include "snapshots/git_paths.hpp"
#include "snapshots/transaction.hpp"

namespace tenter {
namespace {

/// Leaves out what someone may have built on since the crash. Blocks.
FileChanges untouched_since(Store& store, FileChanges changes) {
  const auto is_touched = [&](const FileChange& change) {
    return change.late ||
           (change.generated == 0 && !store.matches(store.real_path(change.path), change.after));
  };
  const bool is_git_in_use = std::ranges::any_of(changes, [&](const FileChange& change) {
    return is_git_path(change.path) && !is_git_bookkeeping(change.path) && is_touched(change);
  });
  std::erase_if(changes, [&](const FileChange& change) {
    return is_touched(change) || (is_git_in_use && is_git_path(change.path));
  });
  return changes;
}

/// The call itself if this run resumes it, so that a guard's exceptions apply.
Task<Invocation> call_of(const RunContext& run, const Author& author) {
  const auto index = static_cast<std::size_t>(author.call);
  if (author.session == run.session.id() && author.step == run.session.step() &&
      index < run.state.open_calls.size()) {
    const ToolCall& request = run.state.requested_call(index);
    const std::string started_with = run.state.open_calls[index].started_with.value_or("");
    co_return co_await prepare(run, request,
                               started_with.empty() ? request.arguments : started_with);
  }
  const std::filesystem::path& root = run.session.workspace();
  const Effects effects{.unknown = true, .directory = ResolvedPath{root, root}};
  co_return co_await blocking([&] { return Invocation{"run_command", {}, effects}; });
}

/// Nobody is asked, so a question counts as a refusal.
Task<std::vector<Rejection>> objections_to(RunContext& run, const std::vector<Change>& changes,
                                           const Store& store, const Author& author) {
  const Judgement judgement{co_await call_of(run, author)};
  const std::int64_t started = 0;  // It is not on record, so any loose object may be the call's.
  auto objections = co_await rejections_by_rules(run.guard, judgement.call, changes, started);
  if (!run.hooks.has_hooks(Timing::before_apply)) co_return objections;
  ApplyDecision decision = co_await run.hooks.execute_before_apply(
      apply_context(judgement, changes, started, store, author.session), run.hook_observer);
  std::ranges::move(decision.rejections, std::back_inserter(objections));
  if (decision.action == Verdict::Action::skip || decision.action == Verdict::Action::ask) {
    Rejection& all = objections.emplace_back(Rejection{decision.decided_by, decision.text});
    std::ranges::transform(changes, std::back_inserter(all.paths), &Change::path);
  }
  co_return objections;
}

Task<> judge_interrupted(RunContext& run, std::shared_ptr<WorkspaceLock> lock) {
  Store& store = lock->store();
  ChangeSet set;
  std::optional<PendingChanges> pending;
  std::vector<Change> changes;
  co_await slow_blocking([&] {
    if (!exists(unjudged_file(store.folder()))) return;
    set = load_change_set(unjudged_file(store.folder()));
    pending.emplace(lock, set.author, PendingChanges::Source::scan,
                    OverlayChanges{untouched_since(store, std::move(set.changes))});
    changes = pending->visible();
  });
  if (!pending) co_return;

  PathSet rejected;
  std::string reasons;
  std::vector<Rejection> objections;
  if (!changes.empty()) objections = co_await objections_to(run, changes, store, set.author);
  for (const Rejection& objection : objections) {
    rejected.insert(objection.paths.begin(), objection.paths.end());
    if (!objection.paths.empty()) reasons += ' ' + objection.reason;
  }
  co_await slow_blocking([&] {
    // A commit may hold what is rejected.
    if (!rejected.empty() && std::ranges::any_of(changes, [](const Change& change) {
          return is_git_path(change.path());
        }))
      std::ranges::transform(pending->all(), std::inserter(rejected, rejected.end()),
                             &FileChange::path);
    pending->widen(rejected);
    pending->take_back(rejected);
    remove(unjudged_file(store.folder()));
    std::erase_if(changes, [&](const Change& change) { return !rejected.contains(change.path()); });
  });
  if (changes.empty()) co_return;

  std::string news = fmt::format("Step {} of the session {} was interrupted. Rolled back: {}.{}",
                                 set.author.step, set.author.session, listed(changes), reasons);
  if (!pending->warnings.empty()) news += ' ' + pending->warnings.back();
  log_warning("{}", printable_line(news));
  if (set.author.session == run.session.id()) run.session.resources()->tell_model(news);
}

}  // namespace

Task<> recover_workspace(RunContext& run) {
  const auto lock = std::make_shared<WorkspaceLock>(*run.snapshots, run.session.workspace());
  const bool has_leftovers = co_await blocking([&] {
    const std::filesystem::path& folder = lock->store().folder();
    std::error_code missing;
    return has_unfinished_set(lock->store()) || exists(unjudged_file(folder), missing) ||
           (is_manifest_open(folder) && lock->is_free());
  });
  if (!has_leftovers) co_return;
  co_await lock->take();
  co_await lock->recover();
  co_await judge_interrupted(run, lock);
}

}  // namespace tenter
