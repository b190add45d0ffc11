#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <map>
#include <optional>
#include <stdexcept>
#include <tuple>

#include <fmt/format.h>

#include <tenter/io/random.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/files.hpp>

#include "core/change_stage.hpp"
#include "core/invocation_data.hpp"
#include "files/file_tools.hpp"
#include "posix/regular_file.hpp"

namespace tenter {
namespace {

using FileStatus = struct stat;

std::mutex watches_mutex;
std::multimap<std::filesystem::path, std::atomic<bool>*> watches;

void tell_watches(const ResolvedPath& path) {
  const std::scoped_lock lock{watches_mutex};
  for (auto [at, end] = watches.equal_range(path.real); at != end; ++at) *at->second = true;
}

[[noreturn]] void refuse(const ResolvedPath& path, std::string_view why) {
  throw std::runtime_error{fmt::format("{} {}", path.shown().string(), why)};
}

[[noreturn]] void fail(const ResolvedPath& path, int error = errno) {
  if (error == ENOENT) refuse(path, "does not exist. Use list_files to find the right path.");
  if (error == ENOTDIR) refuse(path, "has a file where a folder should be. Use another path.");
  throw_errno(path.shown().string(), error);
}

void require_regular(const ResolvedPath& path, const FileStatus& status) {
  if (S_ISDIR(status.st_mode)) refuse(path, "is a folder. Use list_files to see what it holds.");
  if (!S_ISREG(status.st_mode)) refuse(path, "is not a regular file.");
}

std::optional<FileStatus> existing_file(const ResolvedPath& path, const Descriptor& folder,
                                        const char* name) {
  FileStatus status{};
  if (::fstatat(folder.get(), name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
    if (errno != ENOENT) fail(path);
    return std::nullopt;
  }
  require_regular(path, status);
  return status;
}

/// A rename needs no permission on the file, but a read-only one should stay as it is.
void require_writable(const ResolvedPath& path) {
  if (::faccessat(AT_FDCWD, path.real.c_str(), W_OK, AT_EACCESS) != 0) fail(path);
}

/// Creates the file `name` in `folder`, to take the place of `existing`.
Descriptor create_like(const ResolvedPath& path, const std::optional<FileStatus>& existing,
                       int folder, const char* name, std::string_view content) {
  Descriptor file{
      ::openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, existing ? 0600 : 0666)};
  if (!file) fail(path);
  file.write_all(content);
  if (!existing) return file;
  // Only root may give a file away; for others it is right to become its owner.
  std::ignore = ::fchown(file.get(), existing->st_uid, existing->st_gid);
  if (::fchmod(file.get(), existing->st_mode & ALLPERMS) != 0) fail(path);
  return file;
}

/// One system call for the whole path. If it fails, a walk from folder to folder finds out why.
Descriptor open_without_symlinks(const std::filesystem::path& path, int flags) {
  const open_how how{.flags = static_cast<unsigned>(flags), .resolve = RESOLVE_NO_SYMLINKS};
  return Descriptor{
      static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how))};
}

/// A quick test, which says no to some odd spellings.
bool is_plainly_below_root(const ResolvedPath& path) {
  const std::string& real = path.real.native();
  return real.size() > path.root.native().size() && shell::is_within(real, path.root.native()) &&
         !real.ends_with('/') && !shell::holds(real, "/..") && !real.ends_with("/.");
}

}  // namespace

Descriptor open_parent(const ResolvedPath& path, Missing missing) {
  constexpr int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  if (is_plainly_below_root(path)) {
    if (Descriptor folder = open_without_symlinks(path.real.parent_path(), flags)) return folder;
  }
  if (!path.inside_workspace()) refuse(path, "is outside the workspace.");
  Descriptor folder{::open(path.root.c_str(), flags)};
  if (!folder) throw_errno("cannot open the workspace");
  for (const auto& name : path.relative().parent_path()) {
    if (missing == Missing::create && ::mkdirat(folder.get(), name.c_str(), 0777) != 0 &&
        errno != EEXIST) {
      fail(path);
    }
    Descriptor next{::openat(folder.get(), name.c_str(), flags)};
    if (!next) fail(path);
    folder = std::move(next);
  }
  return folder;
}

Descriptor open_for_reading(const ResolvedPath& path) {
  // Without O_NONBLOCK, opening a FIFO would wait for a writer.
  constexpr int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  Descriptor file;
  if (is_plainly_below_root(path)) file = open_without_symlinks(path.real, flags);
  if (!file) {
    const Descriptor folder = open_parent(path, Missing::fail);
    file = Descriptor{::openat(folder.get(), path.relative().filename().c_str(), flags)};
    if (!file) fail(path);
  }
  FileStatus status{};
  if (::fstat(file.get(), &status) != 0) fail(path);
  require_regular(path, status);
  return file;
}

std::string read_whole_file(const ResolvedPath& path) {
  std::string bytes = open_for_reading(path).read_all(max_edited_file_bytes);
  if (bytes.size() > max_edited_file_bytes) {
    refuse(path, "is larger than 64 MiB. Edit it with run_command.");
  }
  return bytes;
}

bool write_atomically(const ResolvedPath& path, std::string_view content) {
  const Descriptor folder = open_parent(path, Missing::create);
  const std::string name = path.relative().filename();
  const auto existing = existing_file(path, folder, name.c_str());
  if (existing) require_writable(path);

  const std::string draft = ".tenter-" + random_id(12);
  try {
    const Descriptor file = create_like(path, existing, folder.get(), draft.c_str(), content);
    if (existing) copy_attributes(folder, name, file);
    if (::fsync(file.get()) != 0) fail(path);
    if (::renameat(folder.get(), draft.c_str(), folder.get(), name.c_str()) != 0) fail(path);
  } catch (...) {
    ::unlinkat(folder.get(), draft.c_str(), 0);
    throw;
  }
  tell_watches(path);
  return existing.has_value();
}

bool write_for(const Invocation& call, const ResolvedPath& path, std::string_view content) {
  const auto stage = detail::InvocationData::of(call).stage.lock();
  const std::filesystem::path draft = stage ? stage->draft_of(path) : "";
  if (draft.empty()) return write_atomically(path, content);
  FileStatus status{};
  std::optional<FileStatus> existing;
  if (::lstat(path.real.c_str(), &status) == 0) {
    existing = existing_file(path, open_parent(path, Missing::fail), path.real.filename().c_str());
    require_writable(path);
  } else if (errno != ENOENT) {
    fail(path);
  }
  ResolvedPath folder = path;
  while (folder.real != path.root && !is_directory(folder.real))
    folder.real = folder.real.parent_path();
  require_writable(folder);
  try {
    create_like(path, existing, AT_FDCWD, draft.c_str(), content);
  } catch (...) {
    ::unlink(draft.c_str());
    throw;
  }
  tell_watches(path);
  return existing.has_value();
}

WriteWatch::WriteWatch(const ResolvedPath& path) : path_{path.real} {
  const std::scoped_lock lock{watches_mutex};
  watches.emplace(path_, &written_);
}

WriteWatch::~WriteWatch() {
  const std::scoped_lock lock{watches_mutex};
  auto at = watches.lower_bound(path_);
  while (at->second != &written_) ++at;
  watches.erase(at);
}

std::unique_lock<std::mutex> lock_for_editing(const ResolvedPath& path) {
  static std::array<std::mutex, 64> stripes;
  return std::unique_lock{stripes[hash_value(path.real) % stripes.size()]};
}

}  // namespace tenter
