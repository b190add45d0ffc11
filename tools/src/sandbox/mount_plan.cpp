#include "sandbox/mount_plan.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <tenter/shell/paths.hpp>

#include "process/spawn.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

bool is_program(const fs::path& file) {
  std::error_code missing;
  const fs::file_status found = symlink_status(file, missing);
  return is_regular_file(found) && (found.permissions() & fs::perms::owner_exec) != fs::perms::none;
}

/// Gives a descriptor with a number past `above`; or none, if the file has gone.
Descriptor open_source(const fs::path& real, int above) {
  const Descriptor opened{::open(real.c_str(), O_PATH | O_CLOEXEC)};
  if (!opened && errno == ENOENT) return {};
  Descriptor source{opened ? ::fcntl(opened.get(), F_DUPFD_CLOEXEC, above + 1) : -1};
  if (!source) throw_errno("cannot open " + real.string());
  if (fs::read_symlink("/proc/self/fd/" + std::to_string(source.get())) != real)
    throw std::runtime_error{real.string() + " was replaced just now. Run the command again"};
  return source;
}

}  // namespace

fs::path existing_path(const fs::path& path) {
  if (!path.is_absolute()) return {};
  // One call settles it for most paths, where `canonical` makes one for each part.
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  const Descriptor found{
      static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how))};
  if (!found && errno == ENOENT) return {};
  if (found && path.native().find("..") == std::string::npos)
    return shell::absolute_path("/", path.native());
  std::error_code missing;
  return fs::canonical(path, missing);
}

void MountPlan::add(const Path& path, Kind kind, std::vector<std::string> arguments) {
  mounts_.insert_or_assign(path, Mount{kind, std::move(arguments)});
}

void MountPlan::show(const Path& path, Kind kind) {
  add(path, kind, {kind == Kind::writable ? "--bind-try" : "--ro-bind-try", path, path});
}

void MountPlan::show_in_writable(const Path& path, Kind kind) {
  show(path, kind);
  mounts_.at(path).can_be_replaced = true;
}

void MountPlan::lay_over(const Overlay& overlay) {
  const Path& folder = overlay.folder;
  if (kind_at(folder) != Kind::writable) return;
  std::erase_if(mounts_, [&](const auto& mount) {
    return mount.second.kind == Kind::writable &&
           shell::is_within(mount.first.native(), folder.native());
  });
  add(folder, Kind::writable,
      {"--overlay-src", folder, "--overlay", overlay.upper, overlay.work, folder});
  overlays_.push_back(folder);
}

bool MountPlan::is_open_to_change(const Route& route) const {
  return std::ranges::any_of(
      route.links, [&](const Symlink& link) { return kind_at(link.path) == Kind::writable; });
}

void MountPlan::keep_reachable(const Route& route, const Path& temp_folder) {
  for (const auto& [path, target] : route.links) {
    const Kind kind = kind_at(path);
    // One in the session's `/tmp` is still there from the last command.
    std::error_code missing;
    if (kind == Kind::hidden ||
        (kind == Kind::scratch &&
         !exists(symlink_status(temp_folder / path.lexically_relative("/tmp"), missing))))
      add(path, Kind::special, {"--symlink", target, path});
  }
  if (kind_at(route.end) == Kind::hidden && is_program(route.end)) show(route.end, Kind::readable);
}

void MountPlan::hide(const Path& path, const Path& stand_in, const char* mode) {
  const Path real = existing_path(path);
  if (real.empty() || mounts_.contains(real) || !shows(real)) return;
  pin_folders_above(real);
  if (is_directory(real)) return add(real, Kind::hidden, {"--perms", mode, "--tmpfs", real});
  add(real, Kind::special, {"--ro-bind", stand_in, real});
}

void MountPlan::freeze(const Path& path) {
  const Path real = existing_path(path);
  if (real.empty() || kind_at(real) != Kind::writable) return;
  pin_folders_above(real);
  show_in_writable(real, Kind::readable);
}

void MountPlan::pin_folders_above(const Path& file) {
  if (kind_at(file) != Kind::writable || is_overlaid(file)) return;
  for (Path folder = file.parent_path(); !mounts_.contains(folder); folder = folder.parent_path())
    show_in_writable(folder, Kind::writable);
}

MountPlan::Kind MountPlan::kind_at(Path path) const {
  while (!mounts_.contains(path)) path = path.parent_path();
  return mounts_.at(path).kind;
}

std::vector<std::string> MountPlan::arguments(std::vector<Descriptor>* sources) const {
  std::vector<std::string> words;
  for (const auto& [path, mount] : mounts_) {
    if (!sources || !mount.can_be_replaced) {
      words.insert(words.end(), mount.arguments.begin(), mount.arguments.end());
    } else if (Descriptor source =
                   open_source(path, sources->empty() ? lifeline_number : sources->back().get())) {
      words.insert(words.end(), {mount.kind == Kind::writable ? "--bind-fd" : "--ro-bind-fd",
                                 std::to_string(source.get()), path});
      sources->push_back(std::move(source));
    }
  }
  for (const auto& [path, mount] : mounts_) {
    if (mount.kind == Kind::hidden && !mount.arguments.empty())
      words.insert(words.end(), {"--remount-ro", path});
  }
  if (kind_at("/") == Kind::hidden) words.insert(words.end(), {"--remount-ro", "/"});
  return words;
}

}  // namespace tenter
