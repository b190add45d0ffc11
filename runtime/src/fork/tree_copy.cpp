#include "fork/tree_copy.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <fmt/format.h>

#include <tenter/io/text.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/files.hpp>

#include "git/index.hpp"
#include "posix/regular_file.hpp"
#include "snapshots/git_paths.hpp"
#include "snapshots/placement.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_paths = 2'000'000;
/// A cancellation is noticed between two batches.
constexpr std::uint64_t batch_bytes = std::uint64_t{32} << 20U;
constexpr std::uint64_t min_file_cost = 65'536;

void check(int result, const std::string& real) {
  if (result < 0) throw_errno("cannot create " + printable_line(real));
}

/// It belongs to a program that is at work in the original.
bool is_transient(std::string_view path) {
  return shell::base_name(path) == placement_draft || is_git_path(path, "*.lock|gc.pid");
}

void copy_to(const std::string& real, const Descriptor& source, mode_t mode, std::int64_t stamp) {
  const Descriptor file{::open(real.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  check(file.get(), real);
  const auto size = static_cast<std::uint64_t>(::lseek(source.get(), 0, SEEK_END));
  if (!has_room(real, size)) throw_errno("cannot create " + printable_line(real), ENOSPC);
  ::lseek(source.get(), 0, SEEK_SET);
  try {
    copy_bytes(source, file);
  } catch (const std::system_error& error) {
    throw_errno("cannot create " + printable_line(real), error.code().value());
  }
  check(::fchmod(file.get(), mode & ALLPERMS), real);
  set_modified_time(file, stamp);
}

}  // namespace

bool TreeCopy::copy_some() {
  for (std::uint64_t cost = 0; cost < batch_bytes;) {
    if (pending_.empty()) {
      if (next_root_ == paths_.roots().size()) return false;
      const PathMap::Root& root = paths_.roots()[next_root_++];
      pending_.push_back({root.real, root.real, root.path});
    }
    const Pending next = std::move(pending_.back());
    pending_.pop_back();
    if (paths_.in_fork(next.real) == next.path && !is_transient(next.path))
      cost += std::max(copy(next), min_file_cost);
  }
  return true;
}

/// The original can change meanwhile, so each file is reached through its folder's descriptor.
std::uint64_t TreeCopy::copy(const Pending& next) {
  std::string opened = next.real;
  if (next.real != next.top) {
    if (std::exchange(entered_, parent_of(next.real)) != entered_) {
      try {
        folder_ = open_parent({next.top, next.real}, Missing::fail);
      } catch (const std::runtime_error&) {
        if (S_ISDIR(lstat_of(entered_).st_mode)) throw;
        folder_ = {};
      }
    }
    opened = fmt::format("/proc/self/fd/{}/{}", folder_.get(), shell::base_name(next.real));
  }
  struct stat status{};
  if (::lstat(opened.c_str(), &status) != 0) {
    if (errno != ENOENT) unreadable_.push_back(next.path);
    return 0;
  }
  // A file from an archive may be dated in the future.
  Entry entry{status.st_mode,
              std::min(nanoseconds_of(status.st_mtim), nanoseconds_of(status.st_ctim)),
              birth_time_of(opened).value_or(0)};
  if (status.st_uid != ::geteuid() && S_ISREG(entry.mode))
    entry.mode &= ~std::uint32_t{S_ISUID | S_ISGID};

  if (S_ISDIR(entry.mode)) copy_folder(next, opened, entry);
  if (S_ISREG(entry.mode)) copy_file(next, opened, entry);
  if (S_ISFIFO(entry.mode)) put(next.path, entry, {}, 0);
  if (std::error_code gone; S_ISLNK(entry.mode)) {
    if (const fs::path target = fs::read_symlink(opened, gone); !gone)
      put(next.path, entry, target, 0);
  }
  return status.st_size;
}

void TreeCopy::copy_folder(const Pending& next, const std::string& opened, Entry entry) {
  const Descriptor folder{::open(opened.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
  if (!folder && errno == ENOENT) return;
  if (!folder && errno == EACCES && !next.path.empty()) return unreadable_.push_back(next.path);
  if (!folder) throw_errno("cannot read " + printable_line(next.real));
  put(next.path, entry, {}, 0);
  for (const fs::path& child :
       fs::directory_iterator{fmt::format("/proc/self/fd/{}", folder.get())}) {
    const std::string name = child.filename();
    pending_.push_back({next.top, joined(next.real, name), joined(next.path, name)});
    if (entries_.size() + pending_.size() > max_paths) {
      throw std::invalid_argument{
          "the workspace has over two million files; remove its dependency and build folders"};
    }
  }
}

void TreeCopy::copy_file(const Pending& next, const std::string& opened, Entry entry) {
  errno = 0;
  const Descriptor source = open_regular_file(opened);
  if (!source && errno == ENOENT) return;
  if (!source && errno == EACCES) return unreadable_.push_back(next.path);
  struct stat status{};
  if (!source || ::fstat(source.get(), &status) != 0)
    throw_errno("cannot read " + printable_line(next.real));
  make_room(next.path);
  entries_[next.path] = entry;
  const std::string real = real_path(next.path);
  if (status.st_nlink > 1) {
    const auto [first, is_first] = linked_.try_emplace({status.st_dev, status.st_ino}, real);
    if (!is_first && ::link(first->second.c_str(), real.c_str()) == 0) return;
  }
  copy_to(real, source, entry.mode, nanoseconds_of(status.st_mtim));
}

std::string TreeCopy::real_path(std::string_view path) const {
  return joined(paths_.destination().native(), path);
}

TreeCopy::Entry TreeCopy::at(std::string_view path) const {
  const auto found = entries_.find(path);
  return found == entries_.end() ? Entry{} : found->second;
}

std::ranges::subrange<TreeCopy::Entries::const_iterator> TreeCopy::inside(
    const std::string& folder) const {
  if (folder.empty()) return {entries_.upper_bound(""), entries_.end()};
  return {entries_.lower_bound(folder + '/'), entries_.lower_bound(folder + char{'/' + 1})};
}

std::vector<std::string> TreeCopy::paths_inside(const std::string& folder) const {
  std::vector<std::string> paths;
  for (const auto& [path, entry] : inside(folder)) paths.push_back(path);
  return paths;
}

std::string TreeCopy::read(const std::string& path) const {
  return S_ISREG(at(path).mode) ? read_regular_file(real_path(path), max_index_bytes) : "";
}

void TreeCopy::make_room(const std::string& path) {
  if (('/' + path + '/').find("/../") != std::string::npos)
    throw std::invalid_argument{fmt::format("{} lies outside the workspace", preview(path))};
  if (const std::string folder{parent_of(path)}; !S_ISDIR(at(folder).mode))
    put(folder, {S_IFDIR | 0755}, {}, 0);
  remove(path);
}

void TreeCopy::put(const std::string& path, Entry entry, const std::string& source,
                   std::int64_t stamp) {
  const std::string real = real_path(path);
  if (path.empty() || (S_ISDIR(entry.mode) && S_ISDIR(at(path).mode))) {
    entries_.emplace(path, entry).first->second.mode = entry.mode;
    return;
  }
  make_room(path);
  if (S_ISDIR(entry.mode)) {
    check(::mkdir(real.c_str(), 0700), real);
  } else if (S_ISLNK(entry.mode)) {
    check(::symlink(paths_.relocated(source).c_str(), real.c_str()), real);
  } else if (S_ISFIFO(entry.mode)) {
    check(::mkfifo(real.c_str(), 0600), real);
    check(::chmod(real.c_str(), entry.mode & ACCESSPERMS), real);
  } else if (S_ISREG(entry.mode)) {
    const Descriptor bytes = open_regular_file(source);
    if (!bytes) throw_errno("cannot read " + printable_line(source));
    copy_to(real, bytes, entry.mode, stamp);
  } else {
    return;
  }
  entries_[path] = entry;
}

void TreeCopy::write(const std::string& path, std::string_view text) {
  const std::uint32_t mode = S_ISREG(at(path).mode) ? at(path).mode : S_IFREG | 0644;
  make_room(path);
  const Descriptor file = open_private_file(real_path(path), O_EXCL);
  file.write_all(text);
  check(::fchmod(file.get(), mode & ACCESSPERMS), path);
  entries_[path] = {mode};
}

void TreeCopy::remove(const std::string& path) {
  if (path.empty() || entries_.erase(path) == 0) return;
  const auto held = inside(path);
  entries_.erase(held.begin(), held.end());
  fs::remove_all(real_path(path));
}

void TreeCopy::finish() {
  std::vector<std::string> flushed;
  for (const auto& [path, entry] : entries_ | std::views::reverse) {
    const std::string real = real_path(path);
    if (S_ISDIR(entry.mode)) check(::chmod(real.c_str(), entry.mode & ALLPERMS), real);
    if (flushed.size() <= max_single_flushes) flushed.push_back(real);
  }
  flushed.push_back(paths_.destination().parent_path());
  flush_paths(flushed);
}

}  // namespace tenter
