#include "sandbox/mounts.hpp"

#include <unistd.h>

#include <algorithm>

#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/secrets.hpp>
#include <tenter/tools/control_files.hpp>

#include "paths/worktrees.hpp"
#include "posix/regular_file.hpp"
#include "sandbox/mount_plan.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using Kind = MountPlan::Kind;

constexpr std::size_t max_socket_table_bytes = std::size_t{16} << 20U;

/// Those that programs of this machine listen on. A read-only mount lets a connection through.
std::vector<fs::path> unix_sockets() {
  std::vector<fs::path> paths;
  const std::string table = read_regular_file("/proc/self/net/unix", max_socket_table_bytes);
  for (const std::string_view line : lines_of(table)) {
    const std::size_t start = line.find(" /");
    if (start != std::string_view::npos && !line.substr(start).starts_with(" /run/"))
      paths.emplace_back(line.substr(start + 1));
  }
  return paths;
}

class Planner {
 public:
  Planner(const SandboxOptions& options, const MountRequest& request, TempFolders& stand_ins)
      : options_{options}, request_{request}, stand_ins_{stand_ins} {
    for (const fs::path& path : hidden_paths(options)) hidden_.push_back(existing_path(path));
    std::erase(hidden_, fs::path{});
  }

  std::vector<std::string> arguments() && {
    add_system();
    for (const fs::path& path : options_.readable) plan_.show(path, Kind::readable);
    for (const fs::path& path : options_.writable) plan_.show(path, Kind::writable);
    plan_.show(request_.workspace, own_kind());
    if (!options_.strict) {
      add_repository();
      add_home();
      add_toolchains();
      add_config_files();
    }
    add_caches();
    for (const Overlay& overlay : request_.overlays) plan_.lay_over(overlay);
    if (!request_.overlays.empty() && !plan_.is_overlaid(request_.workspace))
      throw std::runtime_error{"the sandbox hides the repository that this git command needs"};
    add_stand_ins();
    for (const Route& route : routes_) plan_.keep_reachable(route, request_.temp_folder);
    freeze_control_files();
    return plan_.arguments(request_.sources);
  }

 private:
  [[nodiscard]] Kind own_kind() const {
    return request_.only_reads ? Kind::readable : Kind::writable;
  }

  void add_system() {
    plan_.add("/", Kind::hidden, {});
    for (const char* folder : system_folders) {
      if (lies_in("/", options_.readable)) break;
      if (!fs::is_symlink(folder)) {
        plan_.show(folder, Kind::readable);
      } else {
        plan_.add(folder, Kind::special, {"--symlink", fs::read_symlink(folder), folder});
      }
    }
    plan_.add("/dev", Kind::special, {"--dev", "/dev"});
    plan_.add("/proc", Kind::special, {"--proc", "/proc"});
    // Root may write the kernel's settings even with no capability.
    if (::geteuid() == 0)
      plan_.add("/proc/sys", Kind::special, {"--ro-bind", "/proc/sys", "/proc/sys"});
    plan_.add("/tmp", Kind::scratch, {"--bind", request_.temp_folder, "/tmp"});
    // It often leads into /run.
    if (std::error_code missing;
        options_.network == true && fs::is_symlink("/etc/resolv.conf", missing))
      plan_.show(fs::weakly_canonical("/etc/resolv.conf"), Kind::readable);
  }

  void add_linked_worktree(const fs::path& root) {
    // Its own record stays writable even if all the records around it are frozen.
    for (const auto& folder : {shared_git_folder(root), own_worktree(root)}) {
      if (folder) plan_.show(*folder, own_kind());
    }
  }

  /// Git's own folder is always writable. The files beside the workspace are not the agent's to
  /// edit, so they are so only for git and package managers.
  void add_repository() {
    add_linked_worktree(request_.workspace);
    const auto root = repository_above(request_.workspace);
    if (!root || std::ranges::count(hidden_, *root) > 0) return;
    root_ = *root;
    if (plan_.kind_at(root_) != Kind::writable) plan_.show(root_, Kind::readable);
    if (request_.opens_working_tree)
      plan_.show(working_tree_around(request_.workspace, root_), Kind::writable);
    if (plan_.kind_at(request_.workspace.parent_path()) == Kind::writable)
      plan_.pin_folders_above(request_.workspace);
    if (is_directory(root_ / ".git")) plan_.show(root_ / ".git", own_kind());
    add_linked_worktree(root_);
  }

  /// An empty one, unless the user has opened it.
  void add_home() {
    routes_.push_back(route_of(home_folder()));
    home_ = routes_.back().end;
    if (home_.empty()) return routes_.pop_back();
    if (home_ == "/" || home_ == "/tmp" || lies_in(home_, options_.readable) ||
        lies_in(home_, options_.writable) || shell::is_within(home_.native(), root_.native()) ||
        std::ranges::count(system_folders, home_) > 0)
      return;
    plan_.add(home_, Kind::hidden, {"--tmpfs", home_});
  }

  /// Shows what is out of sight only because nothing has shown it.
  void reveal(const fs::path& real) {
    if (plan_.kind_at(real) != Kind::hidden && plan_.kind_at(real) != Kind::scratch) return;
    if (real != "/tmp" && !shell::is_within(home_.native(), real.native()) &&
        !lies_in(real, hidden_))
      plan_.show(real, Kind::readable);
  }

  void add_toolchains() {
    std::vector<fs::path> paths;
    for (const auto& [route, parts] : request_.toolchains) {
      if (plan_.is_open_to_change(route)) continue;
      routes_.push_back(route);
      paths.push_back(route.end);
      if (!lies_in(route.end, hidden_) && plan_.kind_at(route.end) != Kind::writable)
        paths.insert(paths.end(), parts.begin(), parts.end());
    }
    paths.push_back(existing_path(request_.program));
    std::erase(paths, fs::path{});
    std::ranges::sort(paths);  // A folder saves the mounts of what it holds.
    for (const fs::path& path : paths) reveal(path);
  }

  void add_config_files() {
    for (const auto& [route, harmless_text] : find_config_files()) {
      const fs::path& file = route.end;
      if (plan_.is_open_to_change(route) || plan_.kind_at(file) == Kind::writable ||
          std::ranges::count(options_.readable, file) > 0)
        continue;
      // npm's is hidden for the token that it may hold, and is needed for its registry.
      if (file.filename() == ".npmrc") std::erase(hidden_, file);
      if (lies_in(file, hidden_)) continue;
      routes_.push_back(route);
      if (harmless_text) {
        plan_.add(file, Kind::special, {"--ro-bind", stand_ins_.file_with(*harmless_text), file});
      } else {
        reveal(file);
      }
    }
  }

  void add_caches() {
    std::vector<fs::path> own;
    for (const auto& [place, arguments, is_link] : request_.caches) {
      // The home folder may be reached through a symlink, which is made only later.
      const fs::path real = home_.empty() || !lies_in(place, std::array{home_folder()})
                                ? place
                                : home_ / place.lexically_relative(home_folder());
      const Kind kind = plan_.kind_at(real);
      const bool can_be_made = kind == Kind::hidden || lies_in(real, own);
      if (kind == Kind::writable || shell::is_within(request_.workspace.native(), real.native()) ||
          (!can_be_made && (is_link || existing_path(real).empty())))
        continue;
      std::vector<std::string> words = arguments;
      words.back() = real;
      const bool shows_users = words.front() == "--overlay-src";
      plan_.add(real, shows_users ? Kind::readable : Kind::special, std::move(words));
      own.push_back(real);
    }
  }

  void add_stand_ins() {
    const fs::path empty = stand_ins_.empty_file();
    for (const fs::path& path : hidden_) plan_.hide(path, empty);
    plan_.hide(request_.signing_key.parent_path(), empty);
    plan_.hide(request_.signing_key, empty);
    plan_.hide(empty.parent_path(), empty);  // other sessions' temporary files
    for (const fs::path& socket : unix_sockets()) {
      if (plan_.kind_at(socket) == Kind::readable && !lies_in(socket, options_.readable))
        plan_.hide(socket, empty);
    }
    for (const auto& [path, reads_as_empty] : request_.masked)
      plan_.hide(path, reads_as_empty ? empty : stand_ins_.unreadable_file(), "0000");
  }

  void freeze_control(const fs::path& path) {
    const bool is_judged = plan_.is_overlaid(path)
                               ? request_.opens_control_files
                               : request_.opens_git_config && path.filename() == "config";
    // A guard knows such a file by its name, and so would not know the one behind a symlink.
    if (!is_judged || existing_path(path) != path) plan_.freeze(path);
  }

  void freeze_control_files() {
    if (const auto modules = overfull_modules(root_)) freeze_control(*modules);
    for (const fs::path& path : reachable_control_paths(request_.workspace)) freeze_control(path);
    // Git would prune those that it cannot see from in here.
    for (const fs::path& path : other_worktrees(root_)) plan_.freeze(path);
    for (const fs::path& path : options_.read_only) {
      if (is_control_file(path.native())) {
        freeze_control(path);
      } else {
        plan_.freeze(path);
      }
    }
  }

  const SandboxOptions& options_;
  const MountRequest& request_;
  TempFolders& stand_ins_;
  MountPlan plan_;
  /// These are free of symlinks.
  std::vector<fs::path> hidden_;
  fs::path home_;
  /// Of the repository, or else the workspace.
  fs::path root_ = request_.workspace;
  std::vector<Route> routes_;
};

}  // namespace

std::vector<fs::path> hidden_paths(const SandboxOptions& options) {
  // A read-only mount would still let a command talk to the sockets in /run.
  std::vector<fs::path> paths{"/run",         "/var/run",         "/etc/shadow",
                              "/etc/gshadow", "/etc/ssl/private", cache_folder_of(options)};
  for (const std::string_view store : credential_stores)
    paths.push_back(fs::path{home_folder()} / store);
  paths.insert(paths.end(), options.hidden.begin(), options.hidden.end());
  return paths;
}

std::vector<std::string> mount_arguments(const SandboxOptions& options, const MountRequest& request,
                                         TempFolders& stand_ins) {
  return Planner{options, request, stand_ins}.arguments();
}

}  // namespace tenter
