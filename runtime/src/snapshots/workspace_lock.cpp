#include "snapshots/workspace_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include <tenter/io/files.hpp>
#include <tenter/io/random.hpp>
#include <tenter/io/text.hpp>
#include <tenter/tools/git.hpp>

#include "async/blocking.hpp"
#include "log/log.hpp"
#include "posix/regular_file.hpp"
#include "snapshots/retention.hpp"
#include "snapshots/scan.hpp"
#include "snapshots/transaction.hpp"
#include "snapshots/write_log.hpp"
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

/// When the process that left a scan open died, as its witness has it.
std::int64_t time_of_crash(const Descriptor& lock, std::int64_t since) {
  struct stat status{};
  ::fstat(lock.get(), &status);
  const std::int64_t stamped = nanoseconds_of(status.st_mtim);
  return stamped >= since ? stamped : since + unstamped_call.count();
}

bool names_holder(const fs::path& store, std::string_view holder) {
  return read_regular_file(holder_of(store), holder.size()) == holder;
}

fs::path store_of(const fs::path& snapshots, const fs::path& workspace) {
  return snapshots / (sha256({workspace.native()}).substr(0, 32) + ".git");
}

bool try_lock(const Descriptor& lock, int kind = LOCK_EX) {
  if (::flock(lock.get(), kind | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK && errno != EINTR) throw_errno("cannot lock the snapshots");
  return false;
}

}  // namespace

WorkspaceLock::WorkspaceLock(const Snapshots& snapshots, const fs::path& workspace)
    : shared_{snapshots.shared_}, store_{store_of(shared_->folder, workspace), workspace} {
  if (workspace.empty()) {
    throw std::invalid_argument{"the session has no workspace; give its AgentState one"};
  }
  std::weak_ptr<Semaphore>& shared_queue = shared_->queues[workspace];
  queue_ = shared_queue.lock();
  if (!queue_) shared_queue = queue_ = std::make_shared<Semaphore>(1);
}

WorkspaceLock::~WorkspaceLock() {
  if (queue_.use_count() == 1) shared_->queues.erase(store_.workspace());
}

void WorkspaceLock::name_holder(const Snapshots& snapshots, std::string holder) {
  snapshots.shared_->holder = std::move(holder);
}

/// Nobody can take a lock from a live process, so the next holder gets another file.
Task<> WorkspaceLock::revoke(std::string holder) {
  co_await blocking([&] {
    if (!holder.empty() && names_holder(store_.folder(), holder) &&
        !try_lock(open_lock(store_.folder())))
      remove(lock_of(store_.folder()));
  });
}

bool WorkspaceLock::is_free() const {
  return try_lock(open_lock(store_.folder()));
}

/// Sessions in a repository's subfolders wait for one at its root, but not for each other.
bool WorkspaceLock::try_to_share_repository() {
  const fs::path root = working_tree_of(store_.workspace());
  if (root.empty() || root == store_.workspace()) return true;
  repository_file_ = open_lock(store_of(shared_->folder, root));
  return try_lock(repository_file_, LOCK_SH);
}

bool WorkspaceLock::try_to_take() {
  file_ = open_lock(store_.folder());
  if (!try_lock(file_) || is_revoked() || !try_to_share_repository()) return false;
  if (std::string_view name = holder_; !name.empty() && !names_holder(store_.folder(), name))
    open_private_file(holder_of(store_.folder()), O_TRUNC).write_all(name);
  const fs::path& folder = store_.folder();
  has_unjudged_ = exists(unjudged_folder(folder));
  needs_recovery_ = !exists(folder / "files") || exists(folder / "drafts") ||
                    exists(folder / "background") || has_unfinished_set(store_) ||
                    is_manifest_open(folder);
  return true;
}

bool WorkspaceLock::is_revoked() const {
  struct stat ours{};
  struct stat named{};
  return ::fstat(file_.get(), &ours) != 0 ||
         ::stat(lock_of(store_.folder()).c_str(), &named) != 0 || ours.st_ino != named.st_ino;
}

void WorkspaceLock::require_lock() const {
  if (is_revoked()) throw std::runtime_error{"another node has taken over the workspace"};
}

Task<> WorkspaceLock::take() {
  permit_ = co_await queue_->acquire();
  holder_ = shared_->holder;
  for (int polls = 1; !co_await blocking([this] { return try_to_take(); }); ++polls) {
    if (polls == polls_before_notice) {
      log_info("waiting for another process to finish its step in {}",
               printable_line(store_.workspace().string()));
    }
    co_await sleep_for(lock_poll_interval);
  }
}

Task<> WorkspaceLock::recover() {
  if (!std::exchange(needs_recovery_, false)) co_return;
  co_await slow_blocking([this] {
    create_private_folders(store_.folder() / "files");
    take_back_unfinished_set(store_);
    remove_tree(store_.folder() / "drafts");
    if (is_manifest_open(store_.folder())) first_scan_ = load_manifest(store_.folder());
  });
  if (first_scan_.open) co_await close_abandoned_scan();
  co_await slow_blocking([this] {
    for (ChangeSet& set : WriteLog::take_abandoned(store_)) {
      // Its place among the session's sets is after all of them.
      const auto files = change_set_files(store_.folder(), set.author.session);
      if (!files.empty())
        set.author.step =
            std::max(set.author.step, load_change_set(files.rbegin()->second).author.step);
      record_unjudged(set);
    }
  });
}

void WorkspaceLock::record_unjudged(const ChangeSet& set) {
  require_lock();
  flush();
  mark_unjudged(set);
  const std::string& session = set.author.session;
  save_change_set(
      change_set_file(store_.folder(), session, next_change_set_number(store_.folder(), session)),
      set);
}

void WorkspaceLock::mark_unjudged(const ChangeSet& set) {
  create_private_folders(unjudged_folder(store_.folder()));
  save_change_set(unjudged_folder(store_.folder()) / random_id(12), set);
  has_unjudged_ = true;
}

std::vector<ChangeSet> WorkspaceLock::unjudged() const {
  std::vector<ChangeSet> sets;
  std::error_code missing;
  for (const fs::path& file : fs::directory_iterator{unjudged_folder(store_.folder()), missing}) {
    if (!file.has_extension()) sets.push_back(load_change_set(file));
  }
  return sets;
}

void WorkspaceLock::forget_unjudged() {
  remove_tree(unjudged_folder(store_.folder()));
  has_unjudged_ = false;
}

Task<> WorkspaceLock::close_abandoned_scan() {
  const Manifest::Open& open = first_scan_.open.value();
  second_scan_ = co_await scan(store_, open, first_scan_);
  co_await slow_blocking([&] {
    // A crash may have come between the record and the end of the scan.
    const bool is_recorded =
        next_change_set_number(store_.folder(), open.author.session) != open.number;
    const bool is_cache_usable = first_scan_.is_complete;
    FileChanges changes;
    if (!is_recorded)
      changes =
          changes_between(store_, first_scan_, second_scan_, time_of_crash(file_, open.since));
    if (!std::ranges::all_of(changes, &FileChange::late)) mark_unjudged({open.author, changes});
    finish_scan(std::move(changes));
    if (!is_cache_usable) discard_manifest(store_.folder());
  });
}

Task<> WorkspaceLock::begin_scan(Author author, std::vector<fs::path> roots) {
  Manifest::Open open{.author = std::move(author), .excluded = excluded_paths()};
  for (const fs::path& root : roots) open.roots.push_back(store_.relative_path(root));
  const Manifest last = co_await slow_blocking([this] { return load_manifest(store_.folder()); });
  first_scan_ = co_await scan(store_, open, last);
  co_await slow_blocking([&] {
    require_lock();
    flush();
    open.number = next_change_set_number(store_.folder(), open.author.session);
    open.since = file_clock_now();
    first_scan_.open = std::move(open);
    exit_stamp_.emplace(file_);
    save_manifest(store_.folder(), first_scan_);
  });
}

Task<FileChanges> WorkspaceLock::scanned_changes() {
  second_scan_ = co_await scan(store_, first_scan_.open.value(), first_scan_);
  co_return co_await slow_blocking(
      [this] { return changes_between(store_, first_scan_, second_scan_); });
}

void WorkspaceLock::finish_scan(FileChanges changes) {
  require_lock();
  flush();
  const Manifest::Open open = std::exchange(first_scan_, {}).open.value();
  const fs::path record = change_set_file(store_.folder(), open.author.session, open.number);
  if (!exists(record)) save_change_set(record, {open.author, std::move(changes)});
  save_manifest(store_.folder(), std::exchange(second_scan_, {}));
  exit_stamp_.reset();
}

void WorkspaceLock::discard_scan() {
  if (!is_revoked()) discard_manifest(store_.folder());
  first_scan_ = second_scan_ = {};
  exit_stamp_.reset();
}

void WorkspaceLock::enforce_limit() {
  flush();
  count_kept_bytes(store_, std::exchange(added_bytes_, 0), shared_->max_bytes);
}

std::vector<std::string> WorkspaceLock::excluded_paths() const {
  std::vector<std::string> paths;
  for (const fs::path& excluded : shared_->excluded) {
    if (excluded == store_.workspace()) {
      throw std::runtime_error{
          "the workspace is the state folder; keep the state in a folder of its own"};
    }
    paths.push_back(store_.relative_path(excluded));
  }
  return paths;
}

}  // namespace tenter
