#include <climits>
#include <deque>
#include <stdexcept>

#include <fmt/format.h>

#include <tenter/io/path.hpp>

namespace tenter {

namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_symlinks = 40;  // as in Linux

}  // namespace

ResolvedPath resolve_path(const fs::path& root, std::string_view path, bool fenced) {
  if (path.size() >= PATH_MAX || path.find('\0') != std::string_view::npos) {
    throw std::invalid_argument{"A path must be shorter than 4096 bytes and hold no NUL."};
  }
  const fs::path given{path};
  ResolvedPath resolved{.root = root, .real = root, .fenced = fenced};
  std::deque<fs::path> ahead{given.begin(), given.end()};
  while (!ahead.empty()) {
    const fs::path part = std::move(ahead.front());
    ahead.pop_front();
    if (part.empty() || part == ".") continue;
    if (part == "..") {
      resolved.real = resolved.real.parent_path();
      continue;
    }
    resolved.real /= part;
    if (fenced && !resolved.inside_workspace()) continue;

    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(resolved.real, not_a_link);
    if (not_a_link) continue;
    if (resolved.aliases.size() == max_symlinks) {
      throw std::invalid_argument{fmt::format("{} leads into a loop of symlinks.", path)};
    }
    fs::path alias = resolved.real;
    for (const fs::path& rest : ahead) alias /= rest;
    resolved.aliases.push_back(alias.lexically_normal());
    resolved.real = resolved.real.parent_path();
    ahead.insert(ahead.begin(), target.begin(), target.end());
  }
  return resolved;
}

}  // namespace tenter
