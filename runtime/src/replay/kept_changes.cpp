#include "replay/kept_changes.hpp"

#include <mutex>

#include "snapshots/git_paths.hpp"
#include "snapshots/net_change.hpp"

namespace tenter {
namespace {

bool has_path(const FileChanges& changes, std::string_view path) {
  return std::ranges::binary_search(changes, path, std::less{}, &FileChange::path);
}

Change::Version version_in(const Store& store, const FileState& state) {
  if (state.is_folder()) return {};
  Change::Version version{state.mode, state.size};
  if (state.is_symlink()) version.target = state.content;
  if (state.is_file() && store.has(state)) version.file = store.file_of(state);
  return version;
}

bool is_lost(const Change::Version& version) {
  return S_ISREG(version.mode) && version.file.empty();
}

}  // namespace

struct KeptChanges::History {
  Store store;
  std::string session;
  /// Read when they are first needed.
  std::optional<std::vector<ChangeSet>> sets;
  /// The places of those that have not been taken, by their authors' step and call.
  std::multimap<std::pair<int, int>, std::size_t> untaken;

  /// As `ApplyContext::original`, just before the set at `place`. Any thread may call the result.
  static auto originals_before(std::shared_ptr<const History> history, std::size_t place) {
    struct Known {
      std::once_flag is_read;
      Originals originals;
    };
    return [history = std::move(history), place,
            known = std::make_shared<Known>()](const Change& change) {
      const std::span sets{history->sets.value()};
      std::call_once(known->is_read,
                     [&] { known->originals = originals_in(history->store, sets.first(place)); });
      const FileChanges& own = sets[place].changes;
      const auto earlier = known->originals.find(change.path());
      const auto now = std::ranges::lower_bound(own, change.path(), {}, &FileChange::path);
      if (earlier == known->originals.end() || now == own.end() ||
          earlier->second.latest != now->before)
        return Original{change.before().exists(), {}, change.before()};
      Original original = earlier->second.original;
      if (lstat_of(original.version.file).st_mode == 0) original.version.file.clear();
      return original;
    };
  }
};

KeptChanges::KeptChanges(const Store& store, std::string session)
    : history_{std::make_shared<History>(Store{store.folder(), store.workspace()},
                                         std::move(session))} {}

std::optional<KeptChanges::Found> KeptChanges::take(const Author& author, const PastChanges& past) {
  auto& [store, session, sets, untaken] = *history_;
  if (!sets) {
    sets = load_change_sets(store.folder(), session);
    for (std::size_t place = 0; const ChangeSet& set : *sets)
      untaken.emplace(std::pair{set.author.step, set.author.call}, place++);
  }
  // A call's later sets are what formatters made of its files. Background commands share an author.
  const auto [first, last] = untaken.equal_range({author.step, author.call});
  const auto found = std::find_if(first, last, [&](const auto& entry) {
    const auto is_in_it =
        std::bind_front(has_path, std::cref((*history_->sets)[entry.second].changes));
    return !past.is_background || std::ranges::all_of(past.applied, is_in_it);
  });
  if (found == last) return std::nullopt;
  const std::size_t place = untaken.extract(found).mapped();

  const FileChanges& all = (*sets)[place].changes;
  Found kept{{.original = History::originals_before(history_, place)}};
  for (const FileChange& file : all) {
    if (file.is_only_folder()) continue;
    // In the background, what was rolled back is on record too.
    if (past.is_background && past.has_rejected && std::ranges::count(past.applied, file.path) == 0)
      continue;
    const std::string_view parent = parent_of(file.path);
    const auto folder = std::ranges::lower_bound(all, parent, std::less{}, &FileChange::path);
    const Change& change = kept.list.changes.emplace_back(Change::Facts{
        file.path, version_in(store, file.before), version_in(store, file.after), file.ignored,
        file.generated, has_path(all, parent) && !folder->after.is_folder()});
    // The snapshots do not copy what tools write in bulk, so there a hook goes by the path.
    const bool is_bulk = file.generated > 0 || is_git_bookkeeping(file.path);
    if (!is_bulk && (is_lost(change.before()) || is_lost(change.after())))
      kept.lost_file = file.path;
  }
  return kept;
}

}  // namespace tenter
