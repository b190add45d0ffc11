#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <deque>
#include <stdexcept>

#include <fmt/format.h>

#include <tenter/io/cached_path.hpp>
#include <tenter/io/files.hpp>
#include <tenter/io/path.hpp>
#include <tenter/io/strings.hpp>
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

CachedPath look_up_cached(const std::string& path) {
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_CACHED | RESOLVE_NO_SYMLINKS};
  const Descriptor opened{
      static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how))};
  if (opened) return CachedPath::found;
  if (errno == ENOENT) return CachedPath::missing;
  return errno == ENOTDIR ? CachedPath::not_a_folder : CachedPath::unknown;
}

std::optional<ResolvedPath> resolve_cached(const fs::path& root, std::string_view path, bool fenced,
                                           Accents accents) {
  if (!root.is_absolute() || path.size() >= PATH_MAX || path.find('\0') != std::string_view::npos)
    return std::nullopt;
  std::string real = path.starts_with('/') ? "/" : root.native();
  for (std::string_view rest = path; !rest.empty();) {
    const std::string_view part = take_field(rest, "/");
    if (part == "..") return std::nullopt;
    if (!part.empty() && part != ".") real.append(real.ends_with('/') ? "" : "/").append(part);
  }
  const CachedPath place = look_up_cached(real);
  const bool may_be_respelled = accents == Accents::any_form && !is_ascii(path);
  if (place == CachedPath::unknown || (place != CachedPath::found && may_be_respelled))
    return std::nullopt;
  return ResolvedPath{.root = root, .real = std::move(real), .fenced = fenced};
}

ResolvedPath resolve_path(const fs::path& root, std::string_view path, bool fenced,
                          Accents accents) {
  if (path.size() >= PATH_MAX || path.find('\0') != std::string_view::npos) {
    throw std::invalid_argument{"A path must be shorter than 4096 bytes and hold no NUL."};
  }
  if (auto plain = resolve_cached(root, path, fenced, accents)) return std::move(*plain);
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
