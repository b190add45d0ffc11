#include "snapshots/scan.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/format.h>

#include "async/blocking.hpp"
#include "posix/regular_file.hpp"
#include "snapshots/git_paths.hpp"
#include "snapshots/path_kinds.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using Entry = Manifest::Entry;

constexpr std::int64_t nanoseconds_per_second = 1'000'000'000;
constexpr std::size_t max_paths = 1'000'000;
/// Of the files that one scan copies.
constexpr std::uint64_t max_copied_bytes = std::uint64_t{2} << 30U;
/// A cancellation is noticed between two batches.
constexpr std::uint64_t batch_bytes = std::uint64_t{32} << 20U;
constexpr std::uint64_t min_file_cost = 16'384;

bool is_skipped_folder(const FileState& state) {
  return state.is_folder() && !state.is_saved();
}

/// Its functions block.
class Scanner {
 public:
  Scanner(Store& store, const Manifest::Open& open, const Manifest& previous)
      : store_{store}, open_{open}, previous_{previous}, kinds_{store.workspace()} {}

  void walk() {
    for (const Entry& entry : previous_.entries) known_.emplace(entry.path, &entry);
    for (const std::string& root : open_.roots) {
      const fs::path folder = (store_.workspace() / root / "").lexically_normal().parent_path();
      if (root == "." && !is_directory(folder)) throw_errno("cannot open the workspace", ENOENT);
      if (visit(folder)) walk(folder);
    }
    std::ranges::sort(found.entries, {}, &Entry::path);
    for (Entry& entry : found.entries) {
      if (entry.state.is_file() && entry.state.content.empty()) unsaved_.push_back(&entry);
    }
    // What is left out for lack of room is ignored, or large.
    std::ranges::sort(unsaved_, std::greater{}, [](const Entry* entry) {
      return std::pair{entry->ignored, entry->state.size};
    });
  }

  [[nodiscard]] bool is_done() const { return unsaved_.empty(); }

  void save_batch() {
    for (std::uint64_t cost = 0; !unsaved_.empty() && cost < batch_bytes; unsaved_.pop_back()) {
      cost += std::max(unsaved_.back()->state.size, min_file_cost);
      save(*unsaved_.back());
    }
  }

  Manifest found;

 private:
  void walk(const fs::path& folder) {
    std::error_code error;
    for (fs::directory_iterator at{folder, error}, end; !error && at != end; at.increment(error)) {
      if (visit(at->path())) walk(at->path());
    }
  }

  /// Returns whether to look inside.
  bool visit(const std::string& real) {
    Entry entry{.path = store_.relative_path(real)};
    const struct stat status = lstat_of(real);
    if (status.st_mode == 0 || std::ranges::count(open_.excluded, entry.path) > 0) return false;
    if (entry.path == "." || is_above_workspace(entry.path)) return true;
    const auto listed = known_.find(entry.path);
    const Entry* known = listed == known_.end() ? nullptr : listed->second;
    if (!previous_.open && found.entries.size() == max_paths) {
      throw std::runtime_error{
          "the workspace has over a million files; work in a smaller folder, or in the sandbox"};
    }
    // A call must not escape its judgement by making many files.
    if (previous_.open && !known && ++new_paths_ > max_paths) return false;
    const PathKinds::Kind kind = kinds_.of(real, S_ISDIR(status.st_mode));
    entry.ignored = kind.ignored;
    describe(entry, status, known);
    if (entry.state.is_symlink()) entry.state = store_.save(real, {}, Store::Keep::nothing);
    // Both scans of a call must look into the same folders, whatever it did to the ignore rules.
    const bool is_settled = previous_.open && known && known->state.is_folder();
    if (entry.state.is_folder() &&
        (is_settled ? is_skipped_folder(known->state) : kind.generated == real.size()))
      entry.state = FileState::not_saved(S_IFDIR, "generated");
    const FileState& state = found.entries.emplace_back(std::move(entry)).state;
    if (!is_skipped_folder(state)) return state.is_folder();
    if (may_hold_precious_files(real)) visit_precious_files(real);
    return false;
  }

  void visit_precious_files(const std::string& folder) {
    std::error_code error;
    fs::recursive_directory_iterator at{folder, fs::directory_options::skip_permission_denied,
                                        error};
    for (; !error && at != end(at); at.increment(error)) {
      if (at.depth() > 0) at.disable_recursion_pending();
      const std::string& real = at->path().native();
      if (is_precious(real, folder) && S_ISREG(lstat_of(real).st_mode)) visit(real);
    }
  }

  void describe(Entry& entry, const struct stat& status, const Entry* known) const {
    const std::int64_t changed = nanoseconds_of(status.st_ctim);
    // A write in the same tick as our look would leave the same stamp. Some disks tick in seconds.
    const std::int64_t tick = status.st_ctim.tv_nsec == 0 ? 2 * nanoseconds_per_second : 0;
    entry.changed = changed + tick < started_ ? changed : 0;
    entry.inode = status.st_ino;
    entry.state.mode = status.st_mode;
    if (!entry.state.is_file()) return;
    entry.state.size = static_cast<std::uint64_t>(status.st_size);
    // The files of a manifest in format 1 are git objects, which no hook could read.
    const bool is_same = known && (previous_.is_complete || previous_.open) &&
                         known->inode == entry.inode && known->state.mode == status.st_mode &&
                         (known->changed == changed || is_git_object(entry.path));
    if (is_same) entry.state = known->state;
  }

  void save(Entry& entry) {
    const Naming naming =
        naming_of({.path = entry.path, .ignored = entry.ignored}, entry.state.size);
    Store::Keep keep = naming == Naming::by_size ? Store::Keep::link : Store::Keep::copy;
    if (keep == Store::Keep::copy) copied_bytes_ += entry.state.size;
    if (copied_bytes_ > max_copied_bytes && keep == Store::Keep::copy) keep = Store::Keep::nothing;
    const std::string real = store_.real_path(entry.path);
    entry.state = store_.save(real, keep == Store::Keep::nothing ? Naming::by_stamp : naming, keep);
  }

  Store& store_;
  const Manifest::Open& open_;
  const Manifest& previous_;
  PathKinds kinds_;
  std::int64_t started_ = file_clock_now();
  std::unordered_map<std::string_view, const Entry*> known_;
  /// The next one is last.
  std::vector<Entry*> unsaved_;
  std::uint64_t copied_bytes_ = 0;
  std::size_t new_paths_ = 0;
};

/// The length of the skipped folder that the path is, or lies in; 0 if there is none.
std::size_t skipped_part(std::string_view path, const Manifest& manifest) {
  for (; !path.empty(); path = parent_of(path)) {
    const auto entry = std::ranges::lower_bound(manifest.entries, path, std::less{}, &Entry::path);
    if (entry != manifest.entries.end() && entry->path == path && is_skipped_folder(entry->state))
      break;
  }
  return path.size();
}

/// A manifest in format 1 leaves many files out, so one that it lacks need not be new.
bool is_new(const std::string& real, const Entry& entry, const Manifest& before) {
  if (before.is_complete) return true;
  return !entry.ignored && !is_git_path(entry.path + '/') && entry.state.is_saved() &&
         birth_time_of(real) >= before.open.value().since;
}

}  // namespace

Task<Manifest> scan(Store& store, const Manifest::Open& open, const Manifest& previous) {
  Scanner scanner{store, open, previous};
  co_await slow_blocking([&] {
    scanner.walk();
    scanner.save_batch();
  });
  while (!scanner.is_done()) co_await slow_blocking([&] { scanner.save_batch(); });
  co_return std::move(scanner.found);
}

FileChanges changes_between(const Store& store, const Manifest& before, const Manifest& after,
                            std::int64_t until) {
  FileChanges changes;
  const auto add = [&](const Entry* old, const Entry* now) {
    const Entry& entry = old ? *old : *now;
    FileChange change{.path = entry.path, .ignored = entry.ignored};
    if (old) {
      change.before = old->state;
      change.seen.modified = old->changed;
    }
    if (now) change.after = now->state;
    if (change.before == change.after) return;
    const std::string real = store.real_path(entry.path);
    if (!old && !is_new(real, entry, before)) return;
    const struct stat status = now ? lstat_of(real) : decltype(lstat_of(real)){};
    change.late = !change.after.is_folder() && nanoseconds_of(status.st_ctim) > until;
    change.modified = nanoseconds_of(status.st_mtim);
    change.generated =
        std::max(skipped_part(change.path, before), skipped_part(change.path, after));
    changes.push_back(std::move(change));
  };
  auto old = before.entries.begin();
  for (const Entry& now : after.entries) {
    for (; old != before.entries.end() && old->path < now.path; ++old) add(&*old, nullptr);
    const bool is_known = old != before.entries.end() && old->path == now.path;
    add(is_known ? &*old++ : nullptr, &now);
  }
  for (; old != before.entries.end(); ++old) add(&*old, nullptr);
  return changes;
}

}  // namespace tenter
