#include "posix/regular_file.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/limits.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>
#include <chrono>
#include <csignal>

#include <tenter/io/strings.hpp>

namespace tenter {

namespace fs = std::filesystem;

Descriptor open_regular_file(const std::string& path) {
  Descriptor file{::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)};
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return file;
}

std::string read_regular_file(const std::string& path, std::size_t limit) {
  const Descriptor file = open_regular_file(path);
  return file ? file.read_all(limit) : "";
}

bool have_same_bytes(const std::string& one, const std::string& other) {
  const Descriptor left = open_regular_file(one);
  const Descriptor right = open_regular_file(other);
  std::array<char, 32'768> left_buffer;
  std::array<char, 32'768> right_buffer;
  while (left && right) {
    const std::string_view part = left.read_some(left_buffer);
    if (part != right.read_some(right_buffer)) break;
    if (part.empty()) return true;
  }
  return false;
}

void copy_bytes(const Descriptor& from, const Descriptor& to) {
  if (::ioctl(to.get(), FICLONE, from.get()) == 0) return;
  while (const auto count = ::sendfile(to.get(), from.get(), nullptr, std::size_t{1} << 30U)) {
    if (count < 0 && errno != EINTR) throw_errno("cannot copy it");
  }
}

void copy_attributes(const Descriptor& folder, const std::string& name, const Descriptor& to) {
  const std::string from = "/proc/self/fd/" + std::to_string(folder.get()) + '/' + name;
  std::array<char, XATTR_LIST_MAX> names;
  const auto size = ::llistxattr(from.c_str(), names.data(), names.size());
  if (size <= 0) return;
  std::string value(XATTR_SIZE_MAX, '\0');
  for (std::string_view rest{names.data(), static_cast<std::size_t>(size)}; !rest.empty();) {
    const std::string key{take_field(rest, {"\0", 1})};
    // Capabilities and signatures were given to the old content.
    if (key.starts_with("security.") && key != "security.selinux") continue;
    const auto length = ::lgetxattr(from.c_str(), key.c_str(), value.data(), value.size());
    if (length >= 0)
      ::fsetxattr(to.get(), key.c_str(), value.data(), static_cast<std::size_t>(length), 0);
  }
}

void set_modified_time(const Descriptor& file, std::int64_t time) {
  const std::chrono::nanoseconds all{time};
  const auto seconds = std::chrono::floor<std::chrono::seconds>(all);
  const std::array<timespec, 2> times{
      {{0, UTIME_OMIT}, {seconds.count(), (all - seconds).count()}}};
  if (time != 0) ::futimens(file.get(), times.data());
}

std::optional<std::int64_t> birth_time_of(const std::string& path) {
  struct statx status{};
  if (::statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME, &status) != 0 ||
      (status.stx_mask & STATX_BTIME) == 0)
    return std::nullopt;
  return nanoseconds_of(status.stx_btime);
}

bool is_open_elsewhere(const std::string& path) {
  const Descriptor file = open_regular_file(path);
  // The kernel refuses a lease on an open file. A later open signals the holder, with a signal that
  // is ignored by default.
  return file && ::fcntl(file.get(), F_SETSIG, SIGURG) == 0 &&
         ::fcntl(file.get(), F_SETLEASE, F_WRLCK) != 0 && errno == EAGAIN;
}

void remove_tree(const fs::path& folder) {
  std::error_code error;
  fs::remove_all(folder, error);
  if (!error) return;
  fs::permissions(folder, fs::perms::owner_all, error);
  for (fs::recursive_directory_iterator at{folder, error}, end; !error && at != end;
       at.increment(error)) {
    std::error_code ignored;
    if (is_directory(at->symlink_status(ignored)))
      fs::permissions(at->path(), fs::perms::owner_all, ignored);
  }
  fs::remove_all(folder, error);
}

}  // namespace tenter
