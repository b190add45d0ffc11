#include "fork/destination.hpp"

#include <unistd.h>

#include <fmt/format.h>

#include <tenter/shell/paths.hpp>

#include "posix/regular_file.hpp"
#include "snapshots/file_state.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

void require_empty(const fs::path& folder) {
  const mode_t mode = lstat_of(folder).st_mode;
  if (mode == 0 || (S_ISDIR(mode) && is_empty(folder))) return;
  throw std::invalid_argument{fmt::format("{} is not {}; give the fork a new or empty folder",
                                          folder.native(), S_ISDIR(mode) ? "empty" : "a folder")};
}

}  // namespace

fs::path destination_named(const fs::path& given) {
  if (given.empty()) throw std::invalid_argument{"a fork needs a workspace; name a new folder"};
  const fs::path real = weakly_canonical(absolute(given));
  return real.has_filename() ? real : real.parent_path();
}

void require_usable(const PathMap& paths) {
  if (!S_ISDIR(lstat_of(paths.source()).st_mode)) {
    throw std::invalid_argument{
        fmt::format("the workspace {} is no longer a folder; if it was renamed, first resume the "
                    "session in the new one",
                    paths.source().native())};
  }
  for (const PathMap::Root& root : paths.roots()) {
    if (!shell::is_within(paths.destination().native(), root.real)) continue;
    throw std::invalid_argument{
        fmt::format("{} lies in {}, which is what gets copied; give the fork a folder outside it",
                    paths.destination().native(), root.real)};
  }
  require_empty(paths.destination());
}

ForkFolder::ForkFolder(fs::path folder)
    : folder_{std::move(folder)}, own_mode_{lstat_of(folder_).st_mode}, found_{folder_} {
  require_empty(folder_);
  while (!exists(found_)) found_ = found_.parent_path();
  create_private_folders(folder_);
}

void ForkFolder::remove() const {
  std::error_code ignored;
  for (const fs::path& entry : fs::directory_iterator{folder_, ignored}) remove_tree(entry);
  for (fs::path made = folder_; made != found_; made = made.parent_path()) ::rmdir(made.c_str());
}

}  // namespace tenter
