#include "changes/step_changes.hpp"

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "core/calls.hpp"
#include "log/log.hpp"
#include "sandbox/temp_folders.hpp"
#include "snapshots/git_paths.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

/// The journal names this many for the audit. The store knows them all.
constexpr std::size_t max_recorded_paths = 20'000;

/// The dependency and build folders of the changes from the path `first` on.
std::vector<std::string> generated_folders_from(std::string_view first,
                                                const FileChanges& changes) {
  std::set<std::string_view> folders;
  for (const FileChange& change : changes) {
    if (change.generated > 0 && change.path >= first) folders.insert(change.generated_folder());
  }
  if (folders.size() > max_recorded_paths) return {};
  return {folders.begin(), folders.end()};
}

}  // namespace

record::Changed record_of(const FileChanges& landed, std::vector<std::string> rejected) {
  std::set<std::string_view> own;
  std::set<std::string_view> generated;
  for (const FileChange& change : landed) {
    if (!change.is_only_folder() && !is_git_bookkeeping(change.path))
      (change.generated > 0 ? generated : own).insert(change.path);
  }
  record::Changed changed{.rejected = std::move(rejected)};
  for (const auto* paths : {&own, &generated}) {
    for (const std::string_view path : *paths) {
      if (changed.paths.size() < max_recorded_paths) changed.paths.emplace_back(path);
    }
  }
  if (const std::size_t all = own.size() + generated.size(); all > max_recorded_paths)
    changed.total = all;
  if (changed.total && own.size() < max_recorded_paths)
    changed.unlisted_folders = generated_folders_from(changed.paths.back(), landed);
  if (changed.rejected.size() > max_recorded_paths) changed.rejected.resize(max_recorded_paths);
  return changed;
}

Author author_of(const Session& session, std::size_t index) {
  const Session& root = session.root();
  int call = static_cast<int>(index);
  if (session.is_child())
    call += Author::subagents + root.state().descendants->open.at(session.number()).first_call;
  return {root.id(), root.step(), call};
}

fs::path StepChanges::workspace_of(const Invocation& call) const {
  const Effects& effects = call.effects();
  const bool names_one = effects.directory || !effects.writes.empty();
  return names_one ? call.workspace() : session_.workspace();
}

Snapshots StepChanges::temporary_snapshots() const {
  return Snapshots{process_temp_folders().of(session_.root().resources()), {.max_bytes = 0}};
}

Task<> StepChanges::look_for_overlay(const Invocation& call) {
  std::optional<Snapshots> temporary;
  bool works = false;
  try {
    if (!snapshots_) temporary = co_await blocking([this] { return temporary_snapshots(); });
    WorkspaceLock unlocked{snapshots_ ? *snapshots_ : *temporary, workspace_of(call)};
    works = co_await blocking([&] { return !overlay_place(unlocked.store(), call).empty(); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): `open` reports it
  }
  session_.resources()->has_overlay = works;
}

Task<> StepChanges::lock(const Invocation& call) {
  const fs::path workspace = workspace_of(call);
  if (lock_ && lock_->store().workspace() == workspace) co_return;
  lock_.reset();
  std::optional<Snapshots> temporary;
  if (!snapshots_) temporary = co_await blocking([this] { return temporary_snapshots(); });
  if (snapshots_ && workspace != session_.workspace())
    throw std::invalid_argument{"the session has no workspace, or another than its tools have"};
  auto fresh = std::make_shared<WorkspaceLock>(snapshots_ ? *snapshots_ : *temporary, workspace);
  std::ignore = fresh->excluded_paths();
  co_await fresh->take();
  co_await fresh->recover();
  lock_ = std::move(fresh);
}

Task<std::shared_ptr<CallChanges>> StepChanges::open(std::size_t index, const Invocation& call) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  // Only a tool that is read-only and yet declares a write can find another call open.
  while (lists_changes() && open_.expired() && (snapshots_ || !workspace_of(call).empty())) {
    try {
      co_await interruptible(lock(call));
      auto changes = std::make_shared<CallChanges>(lock_, call, author_of(session_, index),
                                                   session_.resources()->last_change_set);
      changes->is_reviewed = is_reviewed_;
      open_ = changes;
      co_return changes;
    } catch (...) {
      if (is_cancelled(caller) || !snapshots_) throw;
      give_up(index, current_exception_text());
      snapshots_ = nullptr;
    }
  }
  co_return nullptr;
}

void StepChanges::close(std::size_t index, const CallChanges& changes,
                        std::vector<std::string> rejected) {
  open_.reset();
  session_.resources()->last_change_set = changes.last_set;
  record::Changed changed = record_of(changes.landed, std::move(rejected));
  changed.index = index;
  if (!changed.paths.empty() || !changed.rejected.empty()) session_.add(std::move(changed));
  if (!changes.failure.empty()) give_up(index, changes.failure);
}

Task<std::shared_ptr<WorkspaceLock>> StepChanges::hold(const Invocation& call) {
  co_await lock(call);
  co_return lock_;
}

void StepChanges::unlock() {
  if (open_.expired()) lock_.reset();
}

void StepChanges::give_up(std::size_t index, std::string why) {
  log_warning("step {} cannot be undone, because its snapshot failed: {}", session_.step(),
              printable_line(why));
  session_.add(record::Changed{index, {}, std::move(why)});
}

}  // namespace tenter
