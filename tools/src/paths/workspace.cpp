#include <stdexcept>

#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/cached_path.hpp>
#include <tenter/io/environment.hpp>
#include <tenter/tools/workspace.hpp>

#include "paths/resolve.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

bool may_be_for_a_shell(std::string_view path) {
  return path.find_first_of("~$%") == 0;
}

/// Taken as it is written, a path for a shell would make a folder named `~bob` or `$TMPDIR`.
void refuse_if_for_a_shell(const fs::path& root, std::string_view path) {
  static const RE2 for_a_shell{R"(~[a-z_][\w.-]*|\$[A-Z_]+|\$\{[A-Z_]+\}|%[A-Z]+%)"};
  const std::string first{path.substr(0, path.find('/'))};
  if (std::error_code missing;
      with_home_expanded(first) == first &&
      (first == path || !RE2::FullMatch(first, for_a_shell) || exists(root / first, missing)))
    return;
  throw std::invalid_argument{fmt::format(
      "{0} is not expanded here. Spell the path out, or write ./{0} for a folder of that name.",
      first)};
}

}  // namespace

Workspace::Workspace(const fs::path& root) {
  std::error_code error;
  root_ = std::make_shared<const fs::path>(fs::canonical(root, error));
  if (error || !fs::is_directory(*root_, error)) {
    throw std::invalid_argument{
        fmt::format("the workspace {} is not a folder; name one that exists", root.string())};
  }
}

Workspace Workspace::fenced() const {
  Workspace copy = *this;
  copy.fenced_ = true;
  return copy;
}

ResolvedPath Workspace::resolve(std::string_view path) const {
  if (!may_be_for_a_shell(path)) return resolve_path(root(), path, fenced_, Accents::any_form);
  // On a shared machine, the home folder is the operator's.
  const std::string expanded = fenced_ ? std::string{path} : with_home_expanded(path);
  refuse_if_for_a_shell(root(), expanded);
  return resolve_path(root(), expanded, fenced_, Accents::any_form);
}

std::optional<ResolvedPath> Workspace::resolve_cached(std::string_view path) const {
  if (may_be_for_a_shell(path)) return std::nullopt;
  return tenter::resolve_cached(root(), path, fenced_, Accents::any_form);
}

std::string with_home_expanded(std::string_view path) {
  const std::string_view first = path.substr(0, path.find('/'));
  const bool is_home = first == "~" || first == "$HOME" || first == "${HOME}";
  return is_home ? home_folder().append(path.substr(first.size())) : std::string{path};
}

}  // namespace tenter
