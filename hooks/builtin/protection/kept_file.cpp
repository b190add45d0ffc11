#include "protection/kept_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <fmt/format.h>

#include <tenter/io/files.hpp>
#include <tenter/tools/files.hpp>

namespace tenter {
namespace {

namespace fs = std::filesystem;

/// The first thing on the way to `path`, or at it, that is not a real folder; or else `path`.
fs::path obstacle_on_the_way_to(const fs::path& path) {
  fs::path walked;
  for (const fs::path& part : path) {
    walked /= part;
    if (!is_directory(symlink_status(walked))) break;
  }
  return walked;
}

/// A command may have taken away the owner's right to look into a folder, or to write there.
void open_up_folders_above(const fs::path& path) {
  if (path.has_relative_path()) open_up_folders_above(path.parent_path());
  std::error_code ignored;
  if (::faccessat(AT_FDCWD, path.c_str(), X_OK, AT_EACCESS) != 0 &&
      is_directory(symlink_status(path, ignored)))
    fs::permissions(path, fs::perms::owner_all, fs::perm_options::add, ignored);
}

}  // namespace

KeptFile KeptFile::read(const fs::path& path, std::size_t& budget) {
  struct stat status{};
  std::error_code error;
  if (::lstat(path.c_str(), &status) != 0 ||
      fs::canonical(path.parent_path(), error) != path.parent_path())
    return {};
  if (S_ISLNK(status.st_mode)) return {Kind::symlink, fs::read_symlink(path, error)};
  if (!S_ISREG(status.st_mode)) return {Kind::other};

  KeptFile kept{.kind = Kind::file, .mode = status.st_mode & ALLPERMS};
  const auto size = static_cast<std::size_t>(status.st_size);
  const Descriptor file{::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  kept.is_whole = file && size <= std::min(budget, max_edited_file_bytes);
  kept.content = kept.is_whole
                     ? file.read_all(size)
                     : fmt::format("{} {} {}", size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  budget -= kept.is_whole ? size : 0;
  return kept;
}

bool KeptFile::put_back(const fs::path& path, const fs::path& displaced) const {
  if (!is_whole || kind == Kind::other) throw std::runtime_error{"no copy of it could be kept"};
  open_up_folders_above(path.parent_path());
  const fs::path obstacle = obstacle_on_the_way_to(path);
  const fs::file_status status = symlink_status(obstacle);
  if (exists(status)) {
    std::error_code not_ours;
    fs::permissions(obstacle.parent_path(), fs::perms::owner_write, fs::perm_options::add,
                    not_ours);
    create_private_folders(displaced.parent_path());
    if (is_regular_file(status))
      fs::permissions(obstacle, fs::perms::owner_read, fs::perm_options::add, not_ours);
    if (!is_other(status))
      fs::copy(obstacle, displaced, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    // A file makes way in one step, below.
    if (obstacle != path || kind != Kind::file || !is_regular_file(status))
      fs::remove_all(obstacle);
  }
  if (kind == Kind::file) write_atomically({"/", path}, content, mode);
  if (kind == Kind::symlink) {
    open_parent({"/", path}, Missing::create);
    fs::create_symlink(content, path);
  }
  return exists(status);
}

}  // namespace tenter
