#include "sandbox/search_path.hpp"

#include <unistd.h>

#include <algorithm>
#include <deque>

#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_symlinks = 40;  // as in Linux
/// Each may take a mount.
constexpr std::size_t max_programs = 256;

}  // namespace

Route route_of(const fs::path& path) {
  Route route{.end = "/"};
  for (std::deque<fs::path> ahead{path.begin(), path.end()}; !ahead.empty();) {
    const fs::path part = std::move(ahead.front());
    ahead.pop_front();
    if (part.empty() || part == ".") continue;
    fs::path next = part == ".." ? route.end.parent_path() : route.end / part;
    std::error_code error;
    const fs::path target = fs::read_symlink(next, error);
    if (error == std::errc::invalid_argument) {
      route.end = std::move(next);
      continue;
    }
    if (error || route.links.size() == max_symlinks) return {};
    route.links.push_back({std::move(next), target});
    ahead.insert(ahead.begin(), target.begin(), target.end());
  }
  return route;
}

std::vector<fs::path> folders_on_path() {
  std::vector<fs::path> folders;
  const std::string search_path = environment_variable("PATH");
  for (std::string_view rest = search_path; !rest.empty();) {
    if (const auto folder = take_field(rest, ":"); folder.starts_with('/'))
      folders.emplace_back(folder);
  }
  return folders;
}

std::vector<fs::path> programs_out_of_sight(std::vector<fs::path> hidden) {
  for (fs::path& folder : hidden) folder = route_of(folder).end;
  std::erase(hidden, fs::path{});
  std::vector<fs::path> programs;
  for (const fs::path& written : folders_on_path()) {
    const fs::path folder = route_of(written).end;
    // The system's own are many, and lead nowhere else.
    if (shell::one_of(folder.native(), "/bin|/sbin|/usr/bin|/usr/sbin")) continue;
    std::error_code error;
    for (fs::directory_iterator at{folder, error}, end;
         !error && at != end && programs.size() < max_programs; at.increment(error)) {
      std::error_code missing;
      if (!at->is_symlink(missing) && !lies_in(folder, hidden)) continue;
      const auto is_behind = [&](const fs::path& path) {
        return lies_in(path, hidden) ||
               (path.parent_path() != folder && !lies_in(path, system_folders));
      };
      const Route route = route_of(at->path());
      if ((is_behind(route.end) || std::ranges::any_of(route.links, is_behind, &Symlink::path)) &&
          is_regular_file(route.end, missing) && ::access(route.end.c_str(), X_OK) == 0)
        programs.push_back(written / at->path().filename());
    }
  }
  return programs;
}

}  // namespace tenter
