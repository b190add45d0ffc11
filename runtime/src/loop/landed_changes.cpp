#include "loop/landed_changes.hpp"

#include <fmt/format.h>

#include <tenter/io/text.hpp>
#include <tenter/runtime/redacted_diff.hpp>
#include <tenter/shell/word.hpp>

#include "async/blocking.hpp"
#include "async/uncancellable.hpp"
#include "changes/description.hpp"
#include "command/background_commands.hpp"
#include "log/log.hpp"
#include "loop/change_judges.hpp"
#include "posix/regular_file.hpp"
#include "snapshots/git_paths.hpp"
#include "snapshots/transaction.hpp"
#include "snapshots/write_log.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;

/// The exit stamp's process keeps the lock a moment longer than the process that has died.
constexpr Duration exit_stamp_patience = 200ms;

/// Leaves out what someone else may have built on since.
FileChanges without(FileChanges changes, const std::function<bool(const FileChange&)>& is_touched) {
  const bool is_git_in_use = std::ranges::any_of(changes, [&](const FileChange& change) {
    return is_git_path(change.path) && !is_git_bookkeeping(change.path) && is_touched(change);
  });
  std::erase_if(changes, [&](const FileChange& change) {
    return is_touched(change) || (is_git_in_use && is_git_path(change.path));
  });
  return changes;
}

/// The same after a crash. Blocks.
FileChanges untouched_since(Store& store, FileChanges changes) {
  return without(std::move(changes), [&](const FileChange& change) {
    return change.late ||
           (!change.is_replaceable() && !store.matches(store.real_path(change.path), change.after));
  });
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

/// One change set that is real, and on record.
class LandedSet {
 public:
  LandedSet(RunContext& run, std::shared_ptr<WorkspaceLock> lock, ChangeSet set, Invocation call)
      : run_{run},
        lock_{lock},
        session_{set.author.session},
        judgement_{std::move(call)},
        pending_{
            std::move(lock), set.author, PendingChanges::Source::scan, {std::move(set.changes)}} {}

  /// Gives what was rolled back and why; or nothing.
  Task<std::string> judge(LiveQuestions* questions) {
    changes_ = co_await slow_blocking([this] { return pending_.visible(); });
    if (changes_.empty()) co_return "";
    // The call's start is not known, so any loose object may be its own.
    for (const Rejection& rejection :
         co_await rejections_by_rules(run_.guard, judgement_.call, changes_, 0))
      reject(rejection.paths, rejection.reason);
    if (run_.hooks.has_hooks(Timing::before_apply)) co_await consult_hooks(questions);
    if (rejected.empty()) co_return "";

    co_await slow_blocking([this] { roll_back(); });
    std::string news = fmt::format("Rolled back: {}.{}", listed(changes_), reasons_);
    if (!pending_.warnings.empty()) news += ' ' + pending_.warnings.back();
    co_return run_.hooks.redacted(news);
  }

  [[nodiscard]] record::Changed record() const {
    std::vector<std::string> left_out;
    for (const Change& change : changes_) {
      if (rejected.contains(change.path()) && !is_git_bookkeeping(change.path()))
        left_out.push_back(change.path());
    }
    record::Changed changed = record_of(pending_.all(), std::move(left_out));
    changed.step = judgement_.call.step();
    changed.call_id = judgement_.call.call_id();
    changed.hooks = hooks_;
    return changed;
  }

  PathSet rejected;

 private:
  void reject(std::span<const std::string> paths, std::string_view reason) {
    rejected.insert(paths.begin(), paths.end());
    if (!paths.empty()) reasons_ += fmt::format(" {}", reason);
  }

  Task<> consult_hooks(LiveQuestions* questions) {
    const HookObserver observer = [this](const HookReport& report) {
      hooks_.push_back(run_.observe(report, judgement_.call));
    };
    const ApplyDecision decision = co_await run_.hooks.execute_before_apply(
        apply_context(judgement_, changes_, 0, lock_->store(), session_, true), observer);
    run_.session.resources()->tell_model(decision.context);
    for (const Rejection& rejection : decision.rejections)
      reject(rejection.paths, rejection.reason);
    if (decision.action == Verdict::Action::ask) {
      if (co_await is_approved(questions, decision.text)) co_return;
    } else if (decision.action != Verdict::Action::skip) {
      co_return;
    }
    reject(co_await slow_blocking([&] { return paths_refused_by(decision.text); }), decision.text);
  }

  /// All, but for files that are still in use, such as a server's database, if `reason` is about
  /// others. Blocks.
  [[nodiscard]] std::vector<std::string> paths_refused_by(std::string_view reason) const {
    const auto is_named = [&](const Change& change) {
      const std::string_view path = change.path();
      const bool is_part = shell::one_of(path, "*-wal|*-shm|*-journal");
      return shell::holds(reason, is_part ? path.substr(0, path.rfind('-')) : path);
    };
    const bool names_any = std::ranges::any_of(changes_, is_named);
    std::vector<std::string> paths;
    for (const Change& change : changes_) {
      if (!names_any || is_named(change) || !is_open_elsewhere(change.after().file))
        paths.push_back(change.path());
    }
    return paths;
  }

  Task<bool> is_approved(LiveQuestions* questions, const std::string& reason) {
    if (!questions || !run_.has_anybody_to_ask() || run_.guard.mode() == PermissionMode::dont_ask)
      co_return false;
    ApprovalRequest request{
        judgement_.call,
        "it has made these changes in the background, and a no rolls them back. " + reason};
    request.diff = co_await slow_blocking(
        [&] { return redacted_patch(patch_for_approval(changes_, reason), run_.hooks); });
    const std::optional<Approval> answer = co_await questions->ask(std::move(request));
    co_return answer && answer->action() == Approval::Action::allow;
  }

  /// Blocks.
  void roll_back() {
    // A commit may hold what is rejected.
    if (std::ranges::any_of(changes_,
                            [](const Change& change) { return is_git_path(change.path()); }))
      std::ranges::transform(pending_.all(), std::inserter(rejected, rejected.end()),
                             &FileChange::path);
    pending_.widen(rejected);
    pending_.take_back(rejected);
    std::erase_if(changes_,
                  [&](const Change& change) { return !rejected.contains(change.path()); });
  }

  RunContext& run_;
  std::shared_ptr<WorkspaceLock> lock_;
  std::string session_;
  Judgement judgement_;
  PendingChanges pending_;
  std::vector<Change> changes_;
  std::string reasons_;
  PackedHooks hooks_;
};

/// Only `CallChanges` makes observers.
WriteLog* log_of(const BackgroundCommand& command) {
  return static_cast<WriteLog*>(command.run.observer.get());
}

Task<> start_logs_anew(const BackgroundCommands& commands, std::set<std::string> paths) {
  for (const auto& command : std::vector{commands.all()}) {
    WriteLog* log = log_of(*command);
    if (log && !log->is_empty() && !paths.empty())
      co_await slow_blocking([&] { log->start_anew(paths); });
  }
}

Task<std::string> review_command(RunContext& run, StepChanges& step, LiveQuestions* questions,
                                 const BackgroundCommands& all, const BackgroundCommand& command) {
  const auto lock = co_await uncancellable(step.hold(command.call));
  if (lock->has_unjudged()) co_await judge_interrupted(run, lock);
  const bool is_last = command.has_ended();
  ChangeSet set{{run.session.root().id(), run.session.root().step(), Author::background}};
  FileChanges own;
  co_await slow_blocking([&] {
    set.changes = log_of(command)->take(lock->store(), is_last);
    if (set.changes.empty()) return;
    lock->record_unjudged(set);
    own = without(set.changes, &FileChange::late);
  });
  if (set.changes.empty()) co_return "";

  std::set<std::string> paths;
  for (const FileChange& change : set.changes) paths.insert(change.path);
  LandedSet landed{run, lock, {set.author, std::move(own)}, command.call};
  std::string news = co_await landed.judge(questions);
  // Another background command may have the same files open.
  if (landed.rejected.empty() && all.all().size() == 1) paths.clear();
  co_await start_logs_anew(all, std::move(paths));
  co_await slow_blocking([&] {
    lock->forget_unjudged();
    lock->enforce_limit();
  });
  const SessionLink& starter = *session_of(command.call);
  const int number = starter.lineage ? starter.lineage->number : 0;
  run.session.root().add(nested_in(number, landed.record()));
  if (news.empty()) co_return "";
  news = fmt::format("The background command {} changed what it may not. {}", command.id, news);
  if (number != run.session.number()) session_of(command.call)->tell_model(news);
  co_return news;
}

}  // namespace

Task<> judge_interrupted(RunContext& run, std::shared_ptr<WorkspaceLock> lock) {
  for (ChangeSet& set : co_await slow_blocking([&] { return lock->unjudged(); })) {
    const Author author = set.author;
    set.changes = co_await slow_blocking(
        [&] { return untouched_since(lock->store(), std::move(set.changes)); });
    Invocation call = co_await call_of(run, author);
    LandedSet landed{run, lock, std::move(set), std::move(call)};
    std::string news = co_await landed.judge(nullptr);
    if (news.empty()) continue;
    news = fmt::format("Step {} of the session {} was interrupted. {}", author.step, author.session,
                       news);
    log_warning("{}", printable_line(news));
    if (author.session == run.session.id()) run.session.resources()->tell_model(news);
  }
  co_await slow_blocking([&] { lock->forget_unjudged(); });
}

Task<> recover_workspace(RunContext& run) {
  const auto lock = std::make_shared<WorkspaceLock>(*run.snapshots, run.session.workspace());
  const std::filesystem::path& folder = lock->store().folder();
  bool must_wait = false;
  bool may_have_crashed = false;
  co_await blocking([&] {
    std::error_code missing;
    must_wait = has_unfinished_set(lock->store());
    may_have_crashed = is_manifest_open(folder) || exists(unjudged_folder(folder), missing) ||
                       exists(folder / "background", missing);
  });
  if (!must_wait && !may_have_crashed) co_return;
  // Otherwise it is another session's at work, and the first call that writes comes back to this.
  for (const Deadline deadline = deadline_after(exit_stamp_patience); !must_wait;) {
    if (co_await blocking([&] { return lock->is_free(); })) break;
    if (Clock::now() >= deadline) co_return;
    co_await sleep_for(20ms);
  }
  co_await lock->take();
  co_await lock->recover();
  if (lock->has_unjudged()) co_await judge_interrupted(run, lock);
}

Task<std::string> review_background(RunContext& run, StepChanges& step, LiveQuestions* questions,
                                    std::span<const FileChange> others) {
  const std::shared_ptr<BackgroundCommands> all = run.session.background();
  std::string news;
  if (!all || (run.session.control && run.session.control->is_abandoned)) co_return news;
  try {
    std::set<std::string> paths;
    for (const FileChange& change : others) {
      if (!change.is_replaceable()) paths.insert(change.path);
    }
    co_await start_logs_anew(*all, std::move(paths));
    for (const auto& command : std::vector{all->all()}) {
      if (!log_of(*command) || log_of(*command)->is_empty()) continue;
      const std::string more = co_await review_command(run, step, questions, *all, *command);
      append_line(news, more);
    }
  } catch (const std::exception&) {
    append_line(news, "What the background commands changed could not be checked yet: " +
                          current_exception_text());
  }
  if (!news.empty()) log_warning("{}", printable_line(news));
  co_return news;
}

Task<> settle_background(RunContext& run, bool they_go_on) {
  const std::shared_ptr<BackgroundCommands> all = run.session.background();
  const bool is_child = run.session.is_child();
  if (!they_go_on && is_child) co_await all->stop_those_of(run.session.id());
  if (!they_go_on && !is_child) co_await all->stop_all();
  StepChanges step{run.snapshots, run.session, true};
  const std::string news = co_await review_background(run, step, nullptr);
  run.session.resources()->tell_model(news);
  if (!they_go_on && !is_child) run.session.resources()->background.reset();
}

}  // namespace tenter
