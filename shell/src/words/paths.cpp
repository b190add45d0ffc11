#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>

namespace tenter::shell {

namespace fs = std::filesystem;

std::string absolute_path(std::string_view directory, std::string_view path) {
  std::string whole;
  if (path.starts_with(mark::anything)) {
    whole = take_field(path, "/");
  } else if (!path.starts_with('/') && directory != "/") {
    whole = directory;
  }
  while (!path.empty()) {
    const std::string_view part = take_field(path, "/");
    if (part.empty() || part == ".") continue;
    if (part != "..") {
      (whole += '/') += part;
    } else if (holds_any(base_name(whole), std::string{mark::anything, mark::any_depth})) {
      whole = mark::anything;
    } else if (!whole.empty()) {
      whole.erase(whole.rfind('/'));
    }
  }
  return whole.empty() ? "/" : whole;
}

bool is_within(std::string_view path, std::string_view folder) {
  return !folder.empty() && path.starts_with(folder) &&
         (path.size() == folder.size() || path[folder.size()] == '/' || folder == "/");
}

std::string_view base_name(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path.substr(path.rfind('/') + 1);
}

bool is_stream(std::string_view path) {
  return one_of(path,
                "/dev/null|/dev/zero|/dev/full|/dev/random|/dev/urandom|/dev/stdin|/dev/stdout|"
                "/dev/stderr|/dev/tty|/dev/fd/*|/proc/self/fd/*");
}

std::vector<fs::path> names_of(const FileUse& use) {
  std::vector<fs::path> names{shown(use.path)};
  if (use.real != use.path) names.emplace_back(shown(use.real));
  for (const ResolvedPath& file : use.found) {
    if (file.real != use.real) names.push_back(file.real);
    names.insert(names.end(), file.aliases.begin(), file.aliases.end());
  }
  return names;
}

}  // namespace tenter::shell
