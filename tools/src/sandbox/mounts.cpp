#include "sandbox/mounts.hpp"

#include <algorithm>
#include <fstream>
#include <map>

#include <tenter/io/environment.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/shell/secrets.hpp>
#include <tenter/tools/control_files.hpp>

#include "paths/worktrees.hpp"
#include "sandbox/search_path.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

/// Without a token it only says which registry to use, and hiding it would change that.
bool is_tokenless_npmrc(const fs::path& file) {
  if (file.filename() != ".npmrc" || !is_regular_file(file)) return false;
  std::ifstream lines{file};
  for (std::string line; std::getline(lines, line);) {
    if (line.find("_auth") != line.npos || line.find("_password") != line.npos) return false;
  }
  return true;
}

bool is_program(const fs::path& file) {
  std::error_code missing;
  const fs::file_status found = symlink_status(file, missing);
  return is_regular_file(found) && (found.permissions() & fs::perms::owner_exec) != fs::perms::none;
}

/// A tree of mounts, in which the deepest one above a path decides.
class MountPlan {
 public:
  enum class Kind { readable, writable, hidden, scratch, special };

  void add(const fs::path& path, Kind kind, std::vector<std::string> arguments) {
    mounts_.insert_or_assign(path, Mount{kind, std::move(arguments)});
  }

  void show(const fs::path& path, Kind kind) {
    add(path, kind, {kind == Kind::writable ? "--bind-try" : "--ro-bind-try", path, path});
  }

  /// Takes the place of the writable mounts at and under its folder. Where that is not writable,
  /// there is nothing to do.
  void lay_over(const Overlay& overlay) {
    const fs::path& folder = overlay.folder;
    if (kind_at(folder) != Kind::writable) return;
    std::erase_if(mounts_, [&](const auto& mount) {
      return mount.second.kind == Kind::writable &&
             shell::is_within(mount.first.native(), folder.native());
    });
    add(folder, Kind::writable,
        {"--overlay-src", folder, "--overlay", overlay.upper, overlay.work, folder});
    overlays_.push_back(folder);
  }

  [[nodiscard]] bool is_overlaid(const fs::path& path) const {
    return std::ranges::any_of(overlays_, [&](const fs::path& folder) {
      return shell::is_within(path.native(), folder.native());
    });
  }

  /// If only the private `/tmp` is in the way.
  void keep_in_sight(const fs::path& path) {
    const fs::path real = real_path(path);
    if (!real.empty() && real != "/tmp" && kind_at(real) == Kind::scratch)
      show(real, Kind::readable);
  }

  /// Whether a command could have pointed one of its links at what it wants to see.
  [[nodiscard]] bool is_open_to_change(const Route& route) const {
    return std::ranges::any_of(
        route.links, [&](const Symlink& link) { return kind_at(link.path) == Kind::writable; });
  }

  /// Makes the links on the way again where they are hidden, and shows a hidden program at its end.
  void keep_reachable(const Route& route, const fs::path& temp_folder) {
    for (const auto& [path, target] : route.links) {
      const Kind kind = kind_at(path);
      // One in the session's `/tmp` is still there from the last command.
      std::error_code missing;
      if (kind == Kind::hidden ||
          (kind == Kind::scratch &&
           !exists(symlink_status(temp_folder / path.lexically_relative("/tmp"), missing))))
        add(path, Kind::special, {"--symlink", target, path});
    }
    if (is_program(route.end) && kind_at(route.end) == Kind::hidden)
      show(route.end, Kind::readable);
  }

  void hide(const fs::path& path, const fs::path& empty_file) {
    const fs::path real = real_path(path);
    if (real.empty() || mounts_.contains(real) || kind_at(real) > Kind::writable) return;
    pin_folders_above(real);
    if (is_directory(real)) return add(real, Kind::hidden, {"--tmpfs", real});
    if (!is_tokenless_npmrc(real)) add(real, Kind::special, {"--ro-bind", empty_file, real});
  }

  void freeze(const fs::path& path) {
    const fs::path real = real_path(path);
    if (real.empty() || kind_at(real) != Kind::writable) return;
    pin_folders_above(real);
    show(real, Kind::readable);
  }

  /// A mount point cannot be renamed, so the file cannot be moved out from under its own. On an
  /// overlay, no folder with a mount in it can be renamed.
  void pin_folders_above(const fs::path& file) {
    if (kind_at(file) != Kind::writable || is_overlaid(file)) return;
    for (fs::path folder = file.parent_path(); !mounts_.contains(folder);
         folder = folder.parent_path())
      show(folder, Kind::writable);
  }

  [[nodiscard]] Kind kind_at(fs::path path) const {
    while (!mounts_.contains(path)) path = path.parent_path();
    return mounts_.at(path).kind;
  }

  [[nodiscard]] std::vector<std::string> arguments() const {
    std::vector<std::string> words;
    for (const auto& [path, mount] : mounts_)
      words.insert(words.end(), mount.arguments.begin(), mount.arguments.end());
    for (const auto& [path, mount] : mounts_) {
      if (mount.kind == Kind::hidden) words.insert(words.end(), {"--remount-ro", path});
    }
    return words;
  }

 private:
  struct Mount {
    Kind kind;
    std::vector<std::string> arguments;
  };

  /// Empty if there is no such file.
  static fs::path real_path(const fs::path& path) {
    std::error_code missing;
    return path.is_absolute() && exists(path, missing) ? fs::canonical(path, missing) : fs::path{};
  }

  std::map<fs::path, Mount> mounts_;
  std::vector<fs::path> overlays_;
};

using Kind = MountPlan::Kind;

void add_system(MountPlan& plan, const SandboxOptions& options) {
  if (options.strict) {
    plan.add("/", Kind::hidden, {});
    for (const char* folder : system_folders) {
      if (!fs::is_symlink(folder)) {
        plan.show(folder, Kind::readable);
      } else {
        plan.add(folder, Kind::special, {"--symlink", fs::read_symlink(folder), folder});
      }
    }
  } else {
    plan.show("/", Kind::readable);
  }
  plan.add("/dev", Kind::special, {"--dev", "/dev"});
  plan.add("/proc", Kind::special, {"--proc", "/proc"});
  // It often leads into /run.
  if (std::error_code missing; options.network && fs::is_symlink("/etc/resolv.conf", missing))
    plan.show(fs::weakly_canonical("/etc/resolv.conf"), Kind::readable);
}

void add_linked_worktree(MountPlan& plan, const fs::path& root) {
  // Its own record stays writable even if all the records around it are frozen.
  for (const auto& folder : {shared_git_folder(root), own_worktree(root)}) {
    if (folder) plan.show(*folder, Kind::writable);
  }
}

/// Git's own folder is always writable. The files beside the workspace are so only for git's sake,
/// since undo does not cover them.
void add_repository(MountPlan& plan, const fs::path& root, const MountRequest& request) {
  const fs::path tree = working_tree_around(request.workspace, root);
  if (plan.kind_at(root) != Kind::writable) plan.show(root, Kind::readable);
  if (request.opens_working_tree) plan.show(tree, Kind::writable);
  if (plan.kind_at(request.workspace.parent_path()) == Kind::writable)
    plan.pin_folders_above(request.workspace);
  if (is_directory(root / ".git")) plan.show(root / ".git", Kind::writable);
  add_linked_worktree(plan, root);
}

/// Keeps the folders on `PATH` in sight, and gives the routes that must stay open.
std::vector<Route> add_search_path(MountPlan& plan, const MountRequest& request) {
  std::vector<fs::path> paths = folders_on_path();
  paths.insert(paths.end(), request.concealed_programs.begin(), request.concealed_programs.end());
  std::vector<Route> routes;
  for (const fs::path& path : paths) {
    Route route = route_of(path);
    if (route.end.empty() || plan.is_open_to_change(route)) continue;
    plan.keep_in_sight(route.end);
    routes.push_back(std::move(route));
  }
  return routes;
}

}  // namespace

std::vector<fs::path> hidden_paths(const SandboxOptions& options) {
  // A read-only mount would still let a command talk to the sockets in /run.
  std::vector<fs::path> paths{"/run", "/var/run", "/etc/shadow", "/etc/gshadow",
                              "/etc/ssl/private"};
  for (const std::string_view store : credential_stores)
    paths.push_back(fs::path{home_folder()} / store);
  paths.insert(paths.end(), options.hidden.begin(), options.hidden.end());
  return paths;
}

std::vector<std::string> mount_arguments(const SandboxOptions& options,
                                         const MountRequest& request) {
  MountPlan plan;
  add_system(plan, options);
  plan.add("/tmp", Kind::scratch, {"--bind", request.temp_folder, "/tmp"});
  for (const fs::path& path : options.readable) plan.show(path, Kind::readable);
  for (const fs::path& path : options.writable) plan.show(path, Kind::writable);
  plan.show(request.workspace, Kind::writable);

  const std::vector<fs::path> hidden = hidden_paths(options);
  std::optional<fs::path> repository;
  std::vector<Route> routes;
  if (!options.strict) {
    add_linked_worktree(plan, request.workspace);
    repository = repository_above(request.workspace);
    if (repository && std::ranges::count(hidden, *repository) > 0) repository.reset();
    if (repository) add_repository(plan, *repository, request);
    plan.keep_in_sight(home_folder());
    plan.keep_in_sight(request.program);
    routes = add_search_path(plan, request);
  }
  for (const Overlay& overlay : request.overlays) plan.lay_over(overlay);
  if (!request.overlays.empty() && !plan.is_overlaid(request.workspace))
    throw std::runtime_error{"the sandbox hides the repository that this git command needs"};
  for (const fs::path& path : hidden) plan.hide(path, request.empty_file);
  plan.hide(request.empty_file.parent_path(),
            request.empty_file);  // other sessions' temporary files
  for (const Route& route : routes) plan.keep_reachable(route, request.temp_folder);
  const fs::path root = repository.value_or(request.workspace);
  const auto freeze_control = [&](const fs::path& path) {
    // A guard knows such a file by its name, and so would not know the one behind a symlink.
    std::error_code missing;
    if (!request.opens_control_files || !plan.is_overlaid(path) ||
        weakly_canonical(path, missing) != path)
      plan.freeze(path);
  };
  if (const auto modules = overfull_modules(root)) freeze_control(*modules);
  for (const fs::path& path : reachable_control_paths(request.workspace)) freeze_control(path);
  // Git would prune those that it cannot see from in here.
  for (const fs::path& path : other_worktrees(root)) plan.freeze(path);
  for (const fs::path& path : options.read_only) {
    if (is_control_file(path.native())) {
      freeze_control(path);
    } else {
      plan.freeze(path);
    }
  }
  return plan.arguments();
}

}  // namespace tenter
