#include "snapshots/workspace_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include <tenter/io/files.hpp>
#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "log/log.hpp"
#include "snapshots/ignore_rules.hpp"
#include "text/digest.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr Duration lock_poll_interval = 20ms;
constexpr int polls_before_notice = 100;
/// How long a call is taken to have run if its witness died with it, as in a power cut.
constexpr std::chrono::nanoseconds unstamped_call = 2min;

/// Beside the store and not in it, so that deleting the store cannot split the lock in two.
fs::path lock_of(fs::path store) {
  return store += ".lock";
}

fs::path holder_of(fs::path store) {
  return store += ".holder";
}

Descriptor open_lock(const fs::path& store) {
  create_private_folders(store.parent_path());
  Descriptor lock{::open(lock_of(store).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)};
  if (!lock) throw_errno(store.string());
  return lock;
}

/// When the process that left a snapshot open died, as its witness has it.
std::int64_t time_of_crash(const Descriptor& lock, std::int64_t since) {
  struct stat status{};
  ::fstat(lock.get(), &status);
  const std::int64_t stamped = nanoseconds_of(status.st_mtim);
  return stamped >= since ? stamped : since + unstamped_call.count();
}

bool try_lock(const Descriptor& lock) {
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK && errno != EINTR) throw_errno("cannot lock the snapshots");
  return false;
}

}  // namespace

WorkspaceLock::WorkspaceLock(const Snapshots& snapshots, fs::path workspace)
    : shared_{snapshots.shared_},
      workspace_{std::move(workspace)},
      store_{shared_->folder / (sha256({workspace_.native()}).substr(0, 32) + ".git")},
      git_{store_, workspace_} {
  if (workspace_.empty()) {
    throw std::invalid_argument{"the session has no workspace; give its AgentState one"};
  }
  std::weak_ptr<Semaphore>& shared_queue = shared_->queues[workspace_];
  queue_ = shared_queue.lock();
  if (!queue_) shared_queue = queue_ = std::make_shared<Semaphore>(1);
}

WorkspaceLock::~WorkspaceLock() {
  if (queue_.use_count() == 1) shared_->queues.erase(workspace_);
}

void WorkspaceLock::name_holder(const Snapshots& snapshots, std::string holder) {
  snapshots.shared_->holder = std::move(holder);
}

/// Nobody can take a lock from a live process, so the next holder gets another file.
Task<> WorkspaceLock::revoke(std::string holder) {
  co_await blocking([&] {
    const Descriptor name{::open(holder_of(store_).c_str(), O_RDONLY | O_CLOEXEC)};
    if (name && name.read_all(holder.size()) == holder && !try_lock(open_lock(store_)))
      remove(lock_of(store_));
  });
}

bool WorkspaceLock::try_to_take() {
  file_ = open_lock(store_);
  if (!try_lock(file_) || is_revoked()) return false;
  if (std::string_view name = holder_; !name.empty())
    open_private_file(holder_of(store_), O_TRUNC).write_all(name);
  return true;
}

bool WorkspaceLock::is_revoked() const {
  struct stat ours{};
  struct stat named{};
  return ::fstat(file_.get(), &ours) != 0 || ::stat(lock_of(store_).c_str(), &named) != 0 ||
         ours.st_ino != named.st_ino;
}

void WorkspaceLock::require_lock() const {
  if (is_revoked()) throw std::runtime_error{"another node has taken over the workspace"};
}

Task<> WorkspaceLock::discard() {
  co_await blocking([this] {
    if (!is_revoked()) discard_manifest(store_);
  });
}

Task<> WorkspaceLock::take() {
  permit_ = co_await queue_->acquire();
  holder_ = shared_->holder;
  for (int polls = 1; !co_await blocking([this] { return try_to_take(); }); ++polls) {
    if (polls == polls_before_notice) {
      log_info("waiting for another process to finish its step in {}",
               printable_line(workspace_.string()));
    }
    co_await sleep_for(lock_poll_interval);
  }
}

Task<> WorkspaceLock::recover() {
  manifest_ = co_await blocking([this] {
    git_.create();
    return load_manifest(store_);
  });
  if (manifest_.open) co_await close(true);
}

Task<int> WorkspaceLock::open(Author author, std::vector<std::string> pins, int last) {
  std::vector<std::string> excluded = excluded_paths();
  Scan first = co_await scan(pins, excluded);
  listing_.reset();
  co_return co_await blocking([&] {
    require_lock();
    const int number = next_change_set_number(store_, author.session, last);
    manifest_ = {std::move(first.entries),
                 {{std::move(author), number, file_clock_now(), std::move(excluded)}}};
    exit_stamp_.emplace(file_);
    save_manifest(store_, manifest_);
    return number;
  });
}

Task<std::vector<FileChange>> WorkspaceLock::close() {
  return close(false);
}

Task<std::vector<FileChange>> WorkspaceLock::close(bool interrupted) {
  const Manifest::Open open = manifest_.open.value();
  Scan second = co_await scan({}, open.excluded);
  ChangeSet set{open.author, co_await blocking([&] {
                  return changes_between(
                      manifest_, second,
                      interrupted ? time_of_crash(file_, open.since) : INT64_MAX);
                })};
  co_await spare_formerly_ignored(git_, manifest_, set.changes);
  co_return co_await blocking([&] {
    require_lock();
    // A crash between these two writes leaves the manifest open on a set that is complete.
    if (!interrupted || next_change_set_number(store_, open.author.session) == open.number) {
      save_change_set(store_, open.number, set);
    }
    manifest_ = {std::move(second.entries)};
    save_manifest(store_, manifest_);
    exit_stamp_.reset();
    return std::move(set.changes);
  });
}

Task<Scan> WorkspaceLock::scan(std::span<const std::string> pins,
                               std::span<const std::string> excluded) {
  const auto permit = co_await shared_->scans.acquire();
  if (!listing_) listing_ = co_await git_.list_files();
  Scan found = co_await blocking(
      [&] { return scan_workspace({workspace_, *listing_, pins, excluded}, manifest_); });
  if (found.unsaved.empty()) co_return found;

  std::vector<std::string> paths;
  paths.reserve(found.unsaved.size());
  for (const std::size_t index : found.unsaved) paths.push_back(found.entries[index].path);
  std::vector<std::string> ids = co_await git_.save(paths);
  for (std::size_t i = 0; i < paths.size(); ++i)
    found.entries[found.unsaved[i]].state.content = std::move(ids.at(i));
  co_return found;
}

FileState WorkspaceLock::state_of(std::string_view path) const {
  const auto found =
      std::ranges::lower_bound(manifest_.entries, path, std::less{}, &Manifest::Entry::path);
  return found != manifest_.entries.end() && found->path == path ? found->state : FileState{};
}

std::vector<std::string> WorkspaceLock::excluded_paths() const {
  std::vector<std::string> paths;
  for (const fs::path& excluded : shared_->excluded) {
    const ResolvedPath path{workspace_, excluded};
    if (excluded == workspace_) {
      throw std::runtime_error{
          "the workspace is the state folder; keep the state in a folder of its own"};
    }
    if (path.inside_workspace()) paths.push_back(path.relative());
  }
  return paths;
}

}  // namespace tenter
