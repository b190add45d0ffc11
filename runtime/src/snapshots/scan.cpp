#include "snapshots/scan.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <unordered_set>

#include <fmt/format.h>

#include <tenter/shell/paths.hpp>
#include <tenter/tools/files.hpp>

namespace tenter {
namespace {

using Entry = Manifest::Entry;
using Paths = std::vector<std::string_view>;
using Status = struct statx;

constexpr std::int64_t nanoseconds_per_second = 1'000'000'000;
constexpr std::uint64_t max_unsaved_bytes = std::uint64_t{2} << 30U;

std::string_view parent_of(std::string_view path) {
  const auto slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

bool is_in_git_folder(std::string_view path) {
  return fmt::format("/{}/", path).find("/.git/") != std::string::npos;
}

/// The long lists come sorted, and merging them is much quicker than sorting them together.
Paths united(Paths left, Paths right) {
  for (Paths* paths : {&left, &right}) {
    if (!std::ranges::is_sorted(*paths)) std::ranges::sort(*paths);
  }
  Paths all;
  std::ranges::set_union(left, right, std::back_inserter(all));
  return all;
}

/// Walks a sorted manifest in step with sorted paths.
class Lookup {
 public:
  explicit Lookup(const std::vector<Entry>& entries) : at_{entries.begin()}, end_{entries.end()} {}

  const Entry* find(std::string_view path) {
    while (at_ != end_ && at_->path < path) ++at_;
    return at_ != end_ && at_->path == path ? &*at_ : nullptr;
  }

 private:
  std::vector<Entry>::const_iterator at_;
  std::vector<Entry>::const_iterator end_;
};

class Scanner {
 public:
  Scanner(const ScanRequest& request, const Manifest& previous)
      : request_{request},
        previous_{previous},
        pins_{request.pins.begin(), request.pins.end()},
        root_{::open(request.workspace.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)} {
    if (!root_) throw_errno(request.workspace.string());
    std::erase_if(pins_, is_in_git_folder);
  }

  Scan run() && {
    Lookup known{previous_.entries};
    const Paths paths = covered_paths();
    scan_.entries.reserve(paths.size());
    for (const std::string_view path : paths) visit(path, known.find(path));
    if (unsaved_bytes_ > max_unsaved_bytes) {
      throw std::runtime_error{
          "more than 2 GiB of files are new or changed; add some to .gitignore"};
    }
    return std::move(scan_);
  }

 private:
  /// Sorted, and with the folders above each.
  Paths covered_paths() {
    Paths kept;
    for (const Entry& entry : previous_.entries) {
      if (previous_.open || entry.pinned) kept.emplace_back(entry.path);
    }
    Paths paths = united({request_.listed.begin(), request_.listed.end()},
                         united(std::move(kept), {pins_.begin(), pins_.end()}));
    for (const std::string& excluded : request_.excluded) {
      std::erase_if(paths, [&](std::string_view path) { return shell::is_within(path, excluded); });
    }
    for (const std::string_view path : paths) {
      for (auto up = parent_of(path); !up.empty() && folders_.insert(up).second;)
        up = parent_of(up);
    }
    return united(std::move(paths), {folders_.begin(), folders_.end()});
  }

  void visit(std::string_view path, const Entry* known) {
    const bool is_pin = pins_.contains(path);
    Entry entry{.path = std::string{path}, .pinned = is_pin || (known && known->pinned)};
    Status status{};
    // Behind a symlink, the same name would lead somewhere else.
    const bool reachable = gone_folders_.empty() || !gone_folders_.contains(parent_of(path));
    if (reachable && ::statx(root_.get(), entry.path.c_str(), AT_SYMLINK_NOFOLLOW,
                             STATX_BASIC_STATS | STATX_BTIME, &status) == 0) {
      describe(entry, status, known);
    } else if (reachable && errno != ENOENT && errno != ENOTDIR) {
      entry.state = FileState::not_saved(S_IFREG, "unreadable");
    }
    if (!entry.state.is_folder() && folders_.contains(path)) gone_folders_.insert(path);
    if (!entry.state.exists() && !is_pin && !(known && known->state.exists())) return;

    if (entry.state.has_object() && entry.state.content.empty()) {
      scan_.unsaved.push_back(scan_.entries.size());
      unsaved_bytes_ += entry.state.size;
    }
    scan_.times.push_back(
        {nanoseconds_of((status.stx_mask & STATX_BTIME) != 0 ? status.stx_btime : status.stx_ctime),
         nanoseconds_of(status.stx_ctime)});
    scan_.entries.push_back(std::move(entry));
  }

  void describe(Entry& entry, const Status& status, const Entry* known) const {
    const std::int64_t changed = nanoseconds_of(status.stx_ctime);
    // A write in the same tick as our look would leave the same stamp. Some disks tick in seconds.
    const std::int64_t tick = status.stx_ctime.tv_nsec == 0 ? 2 * nanoseconds_per_second : 0;
    entry.changed = changed + tick < started_ ? changed : 0;
    entry.inode = status.stx_ino;
    entry.state.mode = status.stx_mode;

    if (entry.state.is_folder()) return;
    if (known && known->changed == changed && known->inode == entry.inode &&
        known->state.mode == status.stx_mode) {
      entry.state = known->state;
    } else if (entry.state.is_symlink()) {
      entry.state.content = read_symlink(request_.workspace / entry.path);
    } else if (S_ISREG(status.stx_mode) && status.stx_size <= max_edited_file_bytes &&
               ::faccessat(root_.get(), entry.path.c_str(), R_OK, AT_EACCESS) == 0) {
      entry.state.size = status.stx_size;
    } else {
      entry.state = FileState::not_saved(
          status.stx_mode, fmt::format("{} {}", status.stx_size, nanoseconds_of(status.stx_mtime)));
    }
  }

  const ScanRequest& request_;
  const Manifest& previous_;
  std::unordered_set<std::string_view> pins_;
  Descriptor root_;
  std::int64_t started_ = file_clock_now();
  std::unordered_set<std::string_view> folders_;
  std::unordered_set<std::string_view> gone_folders_;
  std::uint64_t unsaved_bytes_ = 0;
  Scan scan_;
};

}  // namespace

Scan scan_workspace(const ScanRequest& request, const Manifest& previous) {
  return Scanner{request, previous}.run();
}

std::vector<FileChange> changes_between(const Manifest& before, const Scan& after,
                                        std::int64_t until) {
  const std::int64_t since = before.open.value().since;
  std::unordered_set<std::uint64_t> old_inodes;
  const auto was_moved = [&](const Entry& entry) {
    if (old_inodes.empty()) {
      for (const Entry& old : before.entries) old_inodes.insert(old.inode);
    }
    return old_inodes.contains(entry.inode);
  };

  std::vector<FileChange> changes;
  Lookup known{before.entries};
  for (std::size_t i = 0; i < after.entries.size(); ++i) {
    const Entry& entry = after.entries[i];
    const auto [born, changed] = after.times[i];
    const bool late = changed > until && !entry.state.is_folder();
    if (const Entry* old = known.find(entry.path)) {
      if (old->state != entry.state) changes.push_back({entry.path, old->state, entry.state, late});
    } else if (born >= since || was_moved(entry)) {
      changes.push_back({entry.path, {}, entry.state, late});
    } else if (!entry.state.is_folder() && changed >= since) {
      // It is older than the call, so an undo must not delete it.
      changes.push_back({entry.path, FileState::uncovered(), entry.state, late});
    }
  }
  return changes;
}

}  // namespace tenter
