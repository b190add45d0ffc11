#include "analysis/locator.hpp"

#include <climits>
#include <utility>

#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>

namespace tenter::shell {

namespace fs = std::filesystem;

void Locator::locate(FileUse& use, std::string_view directory) {
  const std::string written = std::exchange(use.path, absolute_path(directory, use.path));
  use.real = use.path;
  // With its `..` still in place, since that leads elsewhere after a symlink.
  const std::string whole =
      written.starts_with('/') ? written : std::string{directory} + '/' + written;
  if (use.remote || !use.path.starts_with('/') || whole.size() >= PATH_MAX) return;

  const bool follows_last = (use.access != Access::remove && use.access != Access::move) ||
                            written.ends_with('/') || written.ends_with('.');
  const auto first_mark = whole.find_first_of(mark::all);
  try {
    if (first_mark == std::string::npos) {
      use.real = use.found.emplace_back(resolved(whole, follows_last)).real;
      use.located = true;
      return;
    }
    const std::string folder = whole.substr(0, whole.rfind('/', first_mark) + 1);
    const std::string_view pattern = std::string_view{whole}.substr(folder.size());
    const ResolvedPath start = resolved(folder, true);
    use.real = absolute_path(start.real.native(), "./" + std::string{pattern});
    use.located = surroundings_.use_disk && !holds_any(pattern, mark::unknowns) &&
                  start.inside_workspace() && add_matches(use, folder, pattern, follows_last);
  } catch (const std::invalid_argument&) {
    use.located = false;  // A loop of symlinks, on which the command will fail too.
  }
}

bool Locator::is_folder(const std::string& path) const {
  std::error_code missing;
  return holds_any(path, mark::all) ||
         (surroundings_.use_disk && may_look_into(path) && fs::is_directory(path, missing));
}

bool Locator::may_look_into(std::string_view folder) const {
  try {
    return !surroundings_.fenced ||
           resolve_path(surroundings_.root, folder, true).inside_workspace();
  } catch (const std::invalid_argument&) {
    return false;
  }
}

ResolvedPath Locator::resolved(std::string_view path, bool follows_last) const {
  const fs::path& root = surroundings_.root;
  // What /proc/self leads to for us says nothing about the command.
  if (!surroundings_.use_disk || names_left_ == 0 || one_of(path, "/dev/*|/proc/*"))
    return {root, absolute_path("/", path)};
  if (!follows_last) {
    const std::string_view name = base_name(path);
    ResolvedPath link = resolved(path.substr(0, path.rfind(name)), true);
    link.real /= name;
    for (fs::path& alias : link.aliases) alias /= name;
    return link;
  }
  if (root != "/" && is_within(path, root.native()))
    return resolve_path(root, '.' + std::string{path.substr(root.native().size())},
                        surroundings_.fenced);
  return resolve_path(root, path, surroundings_.fenced);
}

bool Locator::add_matches(FileUse& use, const std::string& folder, std::string_view pattern,
                          bool follows_last) {
  const std::string_view part = take_field(pattern, "/");
  const auto add = [&](std::string_view name) {
    const std::string path = folder + std::string{name};
    if (!pattern.empty()) return add_matches(use, path + '/', pattern, follows_last);
    use.found.push_back(resolved(path, follows_last));
    return true;
  };
  if (!holds_any(part, mark::wildcards)) return add(part);
  if (!may_look_into(folder)) return false;

  bool found_all = true;
  std::error_code error;
  for (fs::directory_iterator at{folder, error}, end; !error && at != end; at.increment(error)) {
    if (names_left_ <= 1) return false;
    --names_left_;
    const std::string name = at->path().filename();
    // The program would take a name with a dash for an option.
    if (fits_pattern(name, part)) found_all &= add(name) && !name.starts_with('-');
  }
  // Before bash 5.2, `.*` also matches `..`.
  return found_all && !fits_pattern("..", part);
}

}  // namespace tenter::shell
