#include "fork/versions.hpp"

#include <algorithm>

#include "fork/git_pointers.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

/// Nothing if it has gone, as when its session is deleted.
std::optional<ChangeSet> load_if_there(const fs::path& file) {
  try {
    return load_change_set(file);
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::no_such_file_or_directory) throw;
    return std::nullopt;
  }
}

/// What a call that writes to the real files may have changed so far.
FileChanges changes_since(const Manifest& scan, const Store& store, const TreeCopy& tree) {
  FileChanges changes;
  for (const Manifest::Entry& entry : scan.entries) {
    const struct stat now = lstat_of(store.real_path(entry.path));
    if (entry.state.is_saved() &&
        (now.st_mode == 0 || nanoseconds_of(now.st_ctim) != entry.changed))
      changes.push_back(
          {.path = entry.path, .before = entry.state, .seen{.modified = entry.changed}});
  }
  const auto scanned = [&](const std::string& real) -> const Manifest::Entry* {
    const std::string path = store.relative_path(real);
    const auto found = std::ranges::lower_bound(scan.entries, path, {}, &Manifest::Entry::path);
    return found != scan.entries.end() && found->path == path ? &*found : nullptr;
  };
  for (const auto& [path, entry] : tree.inside("")) {
    const fs::path real = tree.paths().origin_of(path);
    const Manifest::Entry* folder = scanned(real.parent_path());
    const bool was_searched =
        folder ? folder->state.is_saved() : real.parent_path() == store.workspace();
    if (scan.is_complete && was_searched && !scanned(real))
      changes.push_back({.path = store.relative_path(real)});
  }
  return changes;
}

class ChangeReader {
 public:
  ChangeReader(const Store& store, const PathMap& paths, const ForkPoint& point,
               const std::set<std::string>& ended)
      : store_{store}, paths_{paths}, point_{point}, ended_{ended} {}

  /// Takes a session's sets in their order.
  void add(ChangeSet set, std::int64_t time) {
    const Author& author = set.author;
    const bool is_own = author.session == point_.session;
    // Copying a state folder changes its files' times, so the journal has the first word.
    const bool is_later =
        is_own ? author.step >= point_.step
               : time > point_.time && (author.call < 0 || !ended_.contains(author.session));
    for (const FileChange& change : set.changes) {
      const auto path = paths_.in_fork(store_.real_path(change.path));
      if (!path || path->empty()) continue;
      Versions& versions = found.versions[*path];
      if (change.generated > 0)
        versions.generated = path->substr(0, path->size() - change.path.size() + change.generated);
      const int step = is_own ? author.step : 0;
      if (is_later) {
        note_found(versions, {change.before, time, change.seen.modified, step}, author);
      } else if (!versions.left || versions.left->recorded <= time) {
        versions.left = {change.after, time, std::min(time, point_.time), step, true};
      }
    }
    if (is_own && is_later) found.later.push_back({author});
    if (is_own && !is_later) found.earlier.push_back(std::move(set));
  }

  RecordedChanges found;

 private:
  void note_found(Versions& versions, Versions::Version version, const Author& author) const {
    version.is_exact = version.step == point_.step && author.call >= 0;
    if (version.modified == 0) version.modified = point_.began;
    const bool is_first = !versions.found || (version.recorded < versions.found->recorded &&
                                              (version.step == 0 || versions.found->step == 0));
    if (is_first) versions.found = std::move(version);
  }

  const Store& store_;
  const PathMap& paths_;
  const ForkPoint& point_;
  const std::set<std::string>& ended_;
};

}  // namespace

RecordedChanges read_changes(const Store& store, const TreeCopy& tree, const ForkPoint& point,
                             const std::set<std::string>& ended) {
  // In this order, because an open scan or a plan becomes a set.
  const fs::path& folder = store.folder();
  const Manifest scan = is_manifest_open(folder) ? load_manifest(folder) : Manifest{};
  std::optional<ChangeSet> plan = load_if_there(folder / "plan");

  ChangeReader reader{store, tree.paths(), point, ended};
  std::error_code missing;
  for (const fs::path& session : fs::directory_iterator{folder / "changes", missing}) {
    for (const auto& [number, file] : change_set_files(folder, session.filename())) {
      // A set is written before its files are, and gets its name after them.
      const struct stat status = lstat_of(file);
      const std::int64_t written = nanoseconds_of(status.st_mtim);
      if (written > point.time) reader.found.writes.ends[written] = nanoseconds_of(status.st_ctim);
      if (auto set = load_if_there(file)) reader.add(std::move(*set), written);
    }
  }
  // These two never count as earlier, since they may yet be taken back.
  const auto add_unfinished = [&](ChangeSet set, std::int64_t since) {
    const bool is_own = set.author.session == point.session;
    if (is_own ? set.author.step >= point.step : since > point.time)
      reader.add(std::move(set), INT64_MAX);
  };
  if (plan) add_unfinished(std::move(*plan), INT64_MAX);
  if (scan.open)
    add_unfinished({scan.open->author, changes_since(scan, store, tree)}, scan.open->since);
  return std::move(reader.found);
}

void inherit_changes(Store& store, const std::string& id, std::vector<ChangeSet> sets,
                     const Store& source, const PathMap& paths) {
  for (int number = 0; ChangeSet & set : sets) {
    FileChanges changes;
    for (FileChange& change : set.changes) {
      auto path = paths.in_fork(source.real_path(change.path));
      // An undo must not point the fork's repository at the original's again.
      if (!path || is_git_pointer(*path, change.before.mode)) continue;
      for (FileState* state : {&change.before, &change.after}) {
        store.adopt(source, *state);
        if (state->is_symlink()) state->content = paths.relocated(state->content);
      }
      if (change.generated > 0) change.generated += path->size() - change.path.size();
      change.path = std::move(*path);
      changes.push_back(std::move(change));
    }
    std::ranges::sort(changes, {}, &FileChange::path);
    save_change_set(change_set_file(store.folder(), id, ++number),
                    {{id, set.author.step, set.author.call}, std::move(changes)});
  }
  flush_paths({session_folder(store.folder(), "changes", id), store.folder() / "changes"});
}

}  // namespace tenter
