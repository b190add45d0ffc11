#include <climits>
#include <deque>
#include <stdexcept>

#include <fmt/format.h>

#include <tenter/io/path.hpp>
#include <tenter/io/text.hpp>

#include "text/utf8.hpp"

namespace tenter {

namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_symlinks = 40;  // as in Linux

/// `file`, with its last name as its folder spells that.
fs::path as_stored(const fs::path& file) {
  const std::string name = file.filename();
  std::error_code error;
  if (is_ascii(name) || exists(fs::symlink_status(file, error))) return file;
  const std::string wanted = to_nfc(name);
  for (fs::directory_iterator entry{file.parent_path(), error}, end; !error && entry != end;
       entry.increment(error)) {
    if (to_nfc(entry->path().filename()) == wanted) return entry->path();
  }
  return file;
}

}  // namespace

ResolvedPath resolve_path(const fs::path& root, std::string_view path, bool fenced,
                          Accents accents) {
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
    if (accents == Accents::any_form) resolved.real = as_stored(resolved.real);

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
