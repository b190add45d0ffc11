#include "snapshots/step_snapshots.hpp"

#include <tenter/io/cancellation.hpp>

#include "async/uncancellable.hpp"
#include "log/log.hpp"
#include "snapshots/workspace_lock.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

/// The journal names this many for the audit's filter. The store knows them all.
constexpr std::size_t max_recorded_paths = 1000;

}  // namespace

StepSnapshots::StepSnapshots(const Snapshots* snapshots, Session& session)
    : snapshots_{snapshots}, session_{session} {}

StepSnapshots::~StepSnapshots() = default;

Task<bool> StepSnapshots::before_call(std::size_t index, const Effects& effects) {
  // Only a tool that is read-only and yet declares a write can find us busy.
  if (!snapshots_ || failed_ || std::exchange(busy_, true)) co_return false;
  const auto caller = co_await asio::this_coro::cancellation_state;
  try {
    co_await interruptible(open(index, effects));
    co_return true;
  } catch (...) {
    if (!is_cancelled(caller)) give_up(index, current_exception_text());
  }
  busy_ = false;
  // Left open, an older snapshot would later be blamed for what this call does.
  if (failed_ && lock_) co_await lock_->discard();
  co_return false;
}

Task<> StepSnapshots::after_call(std::size_t index) {
  try {
    co_await uncancellable(close(index));  // What a cancelled command did can be undone too.
  } catch (...) {
    give_up(index, current_exception_text());
  }
  if (failed_) co_await lock_->discard();
  busy_ = false;
}

void StepSnapshots::unlock() {
  if (!busy_) lock_.reset();
}

Task<> StepSnapshots::open(std::size_t index, const Effects& effects) {
  if (!lock_) {
    auto lock = std::make_unique<WorkspaceLock>(*snapshots_, session_.workspace());
    co_await lock->take();
    lock_ = std::move(lock);
    co_await lock_->recover();
  }
  std::vector<std::string> pins;
  for (const ResolvedPath& written : effects.writes) {
    const ResolvedPath path{session_.workspace(), written.real};
    if (path.inside_workspace() && path.real != path.root) pins.push_back(path.relative());
  }
  session_.resources()->last_change_set =
      co_await lock_->open({session_.id(), session_.step(), static_cast<int>(index)},
                           std::move(pins), session_.resources()->last_change_set);
}

Task<> StepSnapshots::close(std::size_t index) {
  record::Changed changed{index};
  for (FileChange& change : co_await lock_->close()) {
    if (changed.paths.size() < max_recorded_paths && !is_only_folder(change))
      changed.paths.push_back(std::move(change.path));
  }
  if (!changed.paths.empty()) session_.add(std::move(changed));
}

void StepSnapshots::give_up(std::size_t index, std::string why) {
  log_warning("step {} cannot be undone, because its snapshot failed: {}", session_.step(),
              printable_line(why));
  session_.add(record::Changed{index, {}, std::move(why)});
  failed_ = true;
}

}  // namespace tenter
