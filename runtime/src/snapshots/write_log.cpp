#include "snapshots/write_log.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <fmt/format.h>

#include <tenter/io/random.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>

#include "posix/regular_file.hpp"
#include "sandbox/search_path.hpp"
#include "snapshots/git_paths.hpp"

// A log is a list of fields that each end in a NUL: the session and the step, and then five for
// each path. It is not flushed, because a power cut may well take the writes that it is about.
namespace tenter {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::size_t max_entries = 1'000'000;
constexpr std::size_t max_log_bytes = std::size_t{1} << 30U;
/// A larger file is not copied again and again while it only grows.
constexpr std::uint64_t max_followed_bytes = std::uint64_t{1} << 20U;
/// A system call that we have let through may not have happened yet.
constexpr auto call_delay = 250ms;
/// After this long it has, even on a busy machine.
constexpr auto quiet_time = 1s;
/// What changed this long after a dead log's last entry is taken for the user's work.
constexpr std::chrono::nanoseconds crash_delay = 2min;

Naming naming_for(const std::string& real, const std::string& path, bool ignored) {
  return naming_of({.path = path, .ignored = ignored}, lstat_of(real).st_size);
}

FileState state_of(Store& store, const std::string& path, bool ignored) {
  const std::string real = store.real_path(path);
  const Naming naming = naming_for(real, path, ignored);
  return store.save(real, naming,
                    naming == Naming::by_size ? Store::Keep::link : Store::Keep::copy);
}

/// As `Change::is_generated_beyond` has it. `folder` may be empty.
bool reaches_into(const FrozenFiles& files, std::string_view folder) {
  return files.pattern.find(shell::base_name(folder)) != std::string::npos;
}

/// A write to it would pass no trap under this name.
bool can_change_unseen(const std::string& real) {
  const struct stat status = lstat_of(real);
  return S_ISREG(status.st_mode) && !is_git_object(real) &&
         (status.st_nlink > 1 || is_open_elsewhere(real));
}

Descriptor try_to_lock(const fs::path& folder) {
  Descriptor opened{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  return ::flock(opened.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(opened) : Descriptor{};
}

/// As `FileChange::generated` has it.
std::size_t generated_length(PathKinds& kinds, const std::string& real, const std::string& path) {
  const std::size_t length = kinds.of(real, false).generated;
  return length == 0 ? 0 : path.size() - (real.size() - length);
}

ChangeSet read_abandoned(const Store& own, Store& store) {
  const std::string text = read_regular_file(own.folder() / "log", max_log_bytes);
  const std::int64_t crash =
      nanoseconds_of(lstat_of(own.folder() / "log").st_mtim) + crash_delay.count();
  std::string_view rest{text.data(), text.rfind('\0') + 1};
  const auto field = [&] { return std::string{take_field(rest, {"\0", 1})}; };
  const auto number = [&] { return std::strtoull(field().c_str(), nullptr, 10); };
  ChangeSet set{{field(), static_cast<int>(number()), Author::background}};
  std::map<std::string, FileChange> changes;
  while (!rest.empty()) {
    FileChange change{field(), {static_cast<std::uint32_t>(number()), field(), number()}};
    if (rest.empty()) break;
    change.ignored = number() != 0;
    changes.insert_or_assign(change.path, change);
  }
  PathKinds kinds{store.workspace()};
  for (auto& [path, change] : changes) {
    change.generated = generated_length(kinds, store.real_path(path), path);
    change.after = state_of(store, path, change.ignored);
    change.late = !change.after.is_folder() &&
                  nanoseconds_of(lstat_of(store.real_path(path)).st_ctim) > crash;
    if (change.before == change.after) continue;
    store.adopt(own, change.before);
    set.changes.push_back(std::move(change));
  }
  return set;
}

}  // namespace

WriteLog::WriteLog(const Store& store, Author author, Scope scope)
    : own_{store.folder() / "background" / random_id(12), store.workspace()},
      author_{std::move(author)},
      scope_{std::move(scope)},
      kinds_{store.workspace()} {
  create_private_folders(own_.folder() / "files");
  lock_ = try_to_lock(own_.folder());
  rewrite();
}

WriteLog::~WriteLog() {  // NOLINT(bugprone-exception-escape): only if memory runs out
  if (!entries_.empty()) return;
  remove_tree(own_.folder());
  ::rmdir(own_.folder().parent_path().c_str());
}

bool WriteLog::admit(const FileCall& call) {
  const std::scoped_lock lock{mutex_};
  const std::string& first = call.paths.front();
  const std::string& last = call.paths.back();
  return note(first) && note(last) && (!call.moves || note_moved(first, last)) &&
         (!call.exchanges || note_moved(last, first));
}

bool WriteLog::note(const std::string& real) {
  if (!lies_in(real, scope_.folders)) return true;
  const std::string path = own_.relative_path(real);
  if (const auto known = entries_.find(path); known != entries_.end()) {
    Entry& entry = known->second;
    if (has_others_edit(real, entry)) remember(path, entry.ignored);
    entry.touched = std::chrono::steady_clock::now();
    entry.left.reset();
    return true;
  }
  if (path == "." || is_above_workspace(path) || lies_in(path, scope_.excluded)) return true;
  const mode_t mode = lstat_of(real).st_mode;
  const std::string_view generated = std::string_view{real}.substr(0, generated_part(real, mode));
  const auto freezes = [&](const FrozenFiles& files) {
    return reaches_into(files, generated) && files.matches(real);
  };
  if (!S_ISDIR(mode) && std::ranges::any_of(scope_.frozen, freezes)) return false;
  if (!generated.empty() && !is_precious(real, generated)) return true;
  if (entries_.size() == max_entries) return false;
  remember(path, kinds_.of(real, S_ISDIR(mode)).ignored);
  return true;
}

std::size_t WriteLog::generated_part(const std::string& real, mode_t mode) {
  const std::size_t length = kinds_.of(real, S_ISDIR(mode)).generated;
  // What is not there yet may be about to become a folder.
  return length == 0 && mode == 0 ? kinds_.of(real, true).generated : length;
}

bool WriteLog::note_moved(const std::string& from, const std::string& to) {
  if (!S_ISDIR(lstat_of(from).st_mode)) return true;
  const auto matters = [&](const std::string& folder) {
    if (!lies_in(folder, scope_.folders)) return false;
    const std::string generated = folder.substr(0, generated_part(folder, S_IFDIR));
    return generated.empty() || std::ranges::any_of(scope_.frozen, [&](const FrozenFiles& files) {
             return reaches_into(files, generated);
           });
  };
  if (!matters(from) && !matters(to)) return true;
  return std::ranges::all_of(fs::directory_iterator{from}, [&](const fs::path& child) {
    const std::string arrival = to + '/' + child.filename().native();
    return note(child) && note(arrival) && note_moved(child, arrival);
  });
}

void WriteLog::check_writes(bool has_ended) {
  const std::scoped_lock lock{mutex_};
  const Time quiet = std::chrono::steady_clock::now() - quiet_time;
  for (auto& [path, entry] : entries_) {
    if (entry.left || (!has_ended && entry.touched > quiet)) continue;
    const std::string real = own_.real_path(path);
    if (!has_ended && can_change_unseen(real)) continue;
    entry.left = own_.save(real, naming_for(real, path, entry.ignored), Store::Keep::nothing);
  }
}

bool WriteLog::has_others_edit(const std::string& real, const Entry& entry) {
  return entry.left && entry.left->is_saved() && !own_.matches(real, *entry.left);
}

void WriteLog::remember(const std::string& path, bool ignored) {
  const Entry entry{state_of(own_, path, ignored), ignored,
                    Stamp::of(lstat_of(own_.real_path(path))), std::chrono::steady_clock::now()};
  append(path, entries_.insert_or_assign(path, entry).first->second);
  is_empty_ = false;
}

void WriteLog::append(const std::string& path, const Entry& entry) const {
  const std::string fields =
      fmt::format("{1}{0}{2}{0}{3}{0}{4}{0}{5:d}{0}", '\0', path, entry.before.mode,
                  entry.before.content, entry.before.size, entry.ignored);
  std::string_view unwritten = fields;
  file_.write_all(unwritten);
}

void WriteLog::rewrite() {
  file_ = open_private_file(own_.folder() / "log", O_TRUNC);
  const std::string head = fmt::format("{1}{0}{2}{0}", '\0', author_.session, author_.step);
  std::string_view unwritten = head;
  file_.write_all(unwritten);
  std::set<std::string> needed;
  for (const auto& [path, entry] : entries_) {
    append(path, entry);
    needed.insert(entry.before.content);
  }
  for (const fs::path& file : fs::directory_iterator{own_.folder() / "files"}) {
    if (!needed.contains(file.filename())) remove(file);
  }
  own_ = Store{own_.folder(), own_.workspace()};  // It would list all that it has ever written.
  is_empty_ = entries_.empty();
}

FileChanges WriteLog::take(Store& store, bool is_last) {
  const std::scoped_lock lock{mutex_};
  const Time settled = std::chrono::steady_clock::now() - call_delay;
  FileChanges changes;
  for (auto at = entries_.begin(); at != entries_.end();) {
    auto& [path, entry] = *at;
    const std::string real = own_.real_path(path);
    const bool goes_on =
        !is_last && !entry.left && (entry.touched > settled || can_change_unseen(real));
    const Stamp now = Stamp::of(lstat_of(real));
    const bool only_grows = now.inode == entry.seen.inode && now.size > max_followed_bytes &&
                            now.size >= entry.seen.size;
    if (!goes_on || !only_grows) {
      FileChange change{path, entry.before, state_of(own_, path, entry.ignored)};
      change.ignored = entry.ignored;
      change.generated = generated_length(kinds_, real, path);
      change.late = has_others_edit(real, entry);
      if (change.before != change.after && entry.left != change.before) {
        store.adopt(own_, change.before);
        store.adopt(own_, change.after);
        entry = {change.after, entry.ignored, now, entry.touched};
        changes.push_back(std::move(change));
      }
    }
    at = goes_on ? std::next(at) : entries_.erase(at);
  }
  kinds_ = PathKinds{own_.workspace()};
  rewrite();
  return changes;
}

void WriteLog::start_anew(const std::set<std::string>& paths) {
  const std::scoped_lock lock{mutex_};
  for (const std::string& path : paths) {
    if (const auto known = entries_.find(path); known != entries_.end())
      remember(path, known->second.ignored);
  }
}

std::vector<ChangeSet> WriteLog::take_abandoned(Store& store) {
  std::vector<ChangeSet> sets;
  std::error_code missing;
  for (const fs::path& folder : fs::directory_iterator{store.folder() / "background", missing}) {
    const Descriptor lock = try_to_lock(folder);
    if (!lock) continue;
    if (ChangeSet set = read_abandoned({folder, store.workspace()}, store); !set.changes.empty())
      sets.push_back(std::move(set));
    remove_tree(folder);
  }
  ::rmdir((store.folder() / "background").c_str());
  return sets;
}

}  // namespace tenter
