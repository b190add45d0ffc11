#include "fork/recorded_files.hpp"

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "snapshots/git_paths.hpp"

namespace tenter {
namespace {

/// Whether what is above it was no folder.
bool had_no_place(std::string_view path, const RecordedChanges& changes) {
  for (path = parent_of(path); !path.empty(); path = parent_of(path)) {
    const auto above = changes.versions.find(path);
    if (above != changes.versions.end() && above->second.found &&
        !above->second.found->state.is_folder())
      return true;
  }
  return false;
}

bool is_in_place(const TreeCopy& tree, Store& store, const std::string& path,
                 const FileState& state) {
  return tree.at(path).mode == state.mode && store.matches(tree.real_path(path), state);
}

/// Half of a dependency folder is of no use.
std::set<std::string> incomplete_folders(const TreeCopy& tree, Store& store,
                                         const RecordedChanges& changes) {
  std::set<std::string> folders;
  for (const auto& [path, versions] : changes.versions) {
    if (!versions.found || versions.generated.empty() || had_no_place(path, changes)) continue;
    const FileState& state = versions.found->state;
    if (!store.has(state) && !is_in_place(tree, store, path, state))
      folders.insert(versions.generated + '/');
  }
  return folders;
}

}  // namespace

bool put_version(TreeCopy& tree, Store& store, const std::string& path,
                 const Versions::Version& version) {
  const FileState& state = version.state;
  if (!store.has(state)) return is_in_place(tree, store, path, state);
  if (!state.exists()) tree.remove(path);
  if (!state.exists()) return true;
  const std::int64_t stamp = state.is_stamped() ? Store::time_of(state) : version.modified;
  tree.put(path, {state.mode, version.is_exact ? 0 : version.modified},
           state.is_file() ? store.file_of(state) : state.content, stamp);
  return true;
}

std::set<std::string> reverse_changes(TreeCopy& tree, Store& store,
                                      const RecordedChanges& changes) {
  std::set<std::string> stayed = incomplete_folders(tree, store, changes);
  std::pair<int, std::string> lost;
  for (const auto& [path, versions] : changes.versions) {
    if (!versions.found || stayed.contains(versions.generated + '/') || had_no_place(path, changes))
      continue;
    // Later objects harm nothing, and a reference that stays may need them.
    if (is_git_path(path, "objects/*|lfs/objects/*") && tree.at(path).mode != 0) continue;
    if (put_version(tree, store, path, *versions.found)) continue;
    if (is_git_bookkeeping(path) && !is_git_path(path, "index")) continue;
    if (versions.found->step == 0) stayed.insert(path);
    lost = std::max(lost, {versions.found->step, path});
  }
  if (lost.first == 0) return stayed;
  throw std::invalid_argument{fmt::format(
      "what {0} held before step {1} is no longer kept, as when the snapshots have reached their "
      "size limit; fork at a step after {1}",
      printable_line(lost.second), lost.first)};
}

}  // namespace tenter
