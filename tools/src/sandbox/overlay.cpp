#include "sandbox/overlay.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>

#include <fmt/format.h>

#include <tenter/io/environment.hpp>
#include <tenter/io/random.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/git.hpp>
#include <tenter/shell/paths.hpp>

#include "async/scope_exit.hpp"
#include "paths/worktrees.hpp"
#include "posix/regular_file.hpp"
#include "process/file_trap.hpp"
#include "process/spawn.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_mount_table_bytes = std::size_t{64} << 20U;

bool try_out(const fs::path& program, const fs::path& folder, const fs::path& scratch) {
  const fs::path trial = scratch / ("trial-" + random_id(12));
  const ScopeExit clean{[&] { remove_tree(trial); }};
  create_private_folders(trial / "upper");
  create_private_folders(trial / "work");
  // Without extended attributes, a folder could not be removed and made again.
  if (::setxattr((trial / "upper").c_str(), "user.tenter", "", 0, 0) != 0) return false;
  const ProcessOptions process{
      .command = {program, "--unshare-all", "--cap-drop", "ALL", "--ro-bind", "/", "/",
                  "--overlay-src", folder, "--overlay", trial / "upper", trial / "work", folder,
                  "/bin/mkdir", folder / trial.filename()},
      .directory = "/"};
  const Descriptor nothing{::open("/dev/null", O_RDWR | O_CLOEXEC)};
  const TrapFilter filter{FileTrap::Scope::renames};
  try {
    return reap(spawn(process, {nothing.get(), nothing.get(), nothing.get()}, -1, nullptr,
                      &filter)) == 0;
  } catch (const std::system_error& error) {
    // The kernel has no such filter, or lets a process have only one.
    if (error.code() == std::errc::invalid_argument || error.code().value() == EBUSY) return false;
    throw;
  }
}

/// An overlay would not show what is mounted in its folder.
bool holds_mounts(const fs::path& folder) {
  std::string start;
  for (const char c : folder.native() + '/')
    start += shell::holds(" \t\n\\", c) ? fmt::format("\\{:03o}", c) : std::string{c};
  const std::string table = read_regular_file("/proc/self/mounts", max_mount_table_bytes);
  return std::ranges::any_of(lines_of(table), [&](std::string_view line) {
    take_field(line, " ");
    return line.starts_with(start);
  });
}

Descriptor open_folder(const Descriptor& from, const std::string& path, std::uint64_t resolve) {
  const open_how how{.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC, .resolve = resolve};
  return Descriptor{
      static_cast<int>(::syscall(SYS_openat2, from.get(), path.c_str(), &how, sizeof how))};
}

/// Not through a symlink, nor into another mount, which may hide something.
Descriptor open_child(const Descriptor& parent, const std::string& name) {
  Descriptor child = open_folder(parent, name, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
  if (!child) throw_errno(name);
  return child;
}

fs::path path_of(const Descriptor& opened) {
  return fmt::format("/proc/self/fd/{}", opened.get());
}

struct stat status_of(const Descriptor& parent, const std::string& name) {
  struct stat status{};
  if (::fstatat(parent.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) throw_errno(name);
  return status;
}

/// Links make the overlay copy each file up, and leave the original whole if one of them fails.
void link_all(const Descriptor& from, const Descriptor& to) {
  for (const fs::path& entry : fs::directory_iterator{path_of(from)}) {
    const std::string name = entry.filename();
    const struct stat status = status_of(from, name);
    if (!S_ISDIR(status.st_mode)) {
      if (::linkat(from.get(), name.c_str(), to.get(), name.c_str(), 0) != 0) throw_errno(name);
      continue;
    }
    if (::mkdirat(to.get(), name.c_str(), 0700) != 0) throw_errno(name);
    const Descriptor copy = open_child(to, name);
    link_all(open_child(from, name), copy);
    ::fchmod(copy.get(), status.st_mode & ALLPERMS);
  }
}

void remake(const Descriptor& parent, const std::string& name) {
  const std::string spare = ".tenter-" + random_id(12);
  const auto rename = [&](const std::string& from, const std::string& to) {
    return ::renameat(parent.get(), from.c_str(), parent.get(), to.c_str()) == 0;
  };
  if (rename(name, spare)) {
    rename(spare, name);  // The command has made it anew already.
    return;
  }
  if (errno != EXDEV || ::mkdirat(parent.get(), spare.c_str(), 0700) != 0) return;
  try {
    const Descriptor copy = open_child(parent, spare);
    link_all(open_child(parent, name), copy);
    ::fchmod(copy.get(), status_of(parent, name).st_mode & ALLPERMS);
  } catch (const std::system_error&) {
    remove_tree(path_of(parent) / spare);
    throw;
  }
  remove_tree(path_of(parent) / name);
  rename(spare, name);
}

}  // namespace

std::vector<fs::path> changeable_folders(const Invocation& call) {
  const fs::path workspace = call.workspace();
  const Effects& effects = call.effects();
  std::vector folders{workspace};
  // The repository around a fenced workspace is somebody else's.
  if (!effects.directory || effects.directory->fenced || effects.strict) return folders;
  const fs::path root = repository_above(workspace).value_or(workspace);
  if (shell::opens_working_tree(call.parsed_command()))
    folders.front() = working_tree_around(workspace, root);
  const fs::path git = shared_git_folder(root).value_or(root / ".git");
  if (std::error_code missing;
      !shell::is_within(git.native(), folders.front().native()) && is_directory(git, missing))
    folders.push_back(git);
  return folders;
}

bool can_overlay(const fs::path& folder, const fs::path& scratch) {
  struct stat below{};
  struct stat above{};
  // The sandbox knows no other user or group, and so could not copy their files up.
  if (::stat(folder.c_str(), &below) != 0 || ::stat(scratch.c_str(), &above) != 0 ||
      below.st_uid != ::geteuid() || below.st_gid != ::getegid() ||
      shell::is_within(scratch.native(), folder.native()) || holds_mounts(folder))
    return false;
  const auto program = find_program("bwrap");
  if (!program) return false;

  static std::mutex mutex;
  static std::map<std::tuple<std::string, dev_t, dev_t>, bool> verdicts;
  const std::scoped_lock lock{mutex};
  const std::tuple key{program->native(), below.st_dev, above.st_dev};
  if (!verdicts.contains(key)) verdicts.emplace(key, try_out(*program, folder, scratch));
  return verdicts.at(key);
}

void make_renamable(pid_t process, const std::string& path, std::span<const Overlay> overlays) {
  const fs::path source = path;
  const Descriptor root{::open(fmt::format("/proc/{}/root", process).c_str(), O_PATH | O_CLOEXEC)};
  const Descriptor parent = open_folder(root, source.parent_path(), RESOLVE_IN_ROOT);
  const std::string name = source.filename();
  struct stat status{};
  if (!parent || name == "." || name == ".." ||
      ::fstatat(parent.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISDIR(status.st_mode))
    return;
  const fs::path real = read_symlink(path_of(parent)) / name;
  for (const Overlay& overlay : overlays) {
    const Descriptor top = open_folder(root, overlay.folder, RESOLVE_IN_ROOT);
    if (std::error_code missing;
        top && status_of(top, ".").st_dev == status.st_dev && is_directory(real, missing))
      remake(parent, name);
  }
}

}  // namespace tenter
