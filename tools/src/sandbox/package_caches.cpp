#include "sandbox/package_caches.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <map>

#include <fmt/format.h>

#include <tenter/shell/analysis.hpp>
#include <tenter/tools/control_files.hpp>

#include "paths/user_folders.hpp"
#include "paths/worktrees.hpp"
#include "posix/regular_file.hpp"
#include "sandbox/overlay.hpp"
#include "sandbox/search_path.hpp"
#include "text/digest.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t max_kept_bytes = std::uint64_t{20} << 30U;
constexpr std::chrono::hours pruning_interval{24};
constexpr const char* strict_place = "/var/cache/tenter";

struct Cache {
  const char* name;
  fs::path usual;
  /// It names another folder, if set.
  const char* variable = "";
};

std::vector<Cache> known_caches() {
  const fs::path home = home_folder();
  const fs::path general = user_cache_folder();
  const fs::path cargo = user_path("CARGO_HOME", ".cargo");
  const std::string go = user_path("GOPATH", "go");
  std::vector<Cache> caches{
      {"npm", home / ".npm", "npm_config_cache"},
      {"yarn-berry", home / ".yarn/berry"},
      {"pnpm-store", user_path("XDG_DATA_HOME", ".local/share") / "pnpm/store"},
      {"bun", home / ".bun/install/cache"},
      {"pip", general / "pip", "PIP_CACHE_DIR"},
      {"uv", general / "uv", "UV_CACHE_DIR"},
      {"pre-commit", general / "pre-commit", "PRE_COMMIT_HOME"},
      {"cargo-registry", cargo / "registry"},
      {"cargo-git", cargo / "git"},
      {"go-packages", fs::path{go.substr(0, go.find(':'))} / "pkg"},
      {"go-build", general / "go-build", "GOCACHE"},
      {"ccache", general / "ccache", "CCACHE_DIR"},
      {"maven", home / ".m2/repository"},
      {"maven-wrapper", home / ".m2/wrapper"},
      {"gradle", home / ".gradle"},
      {"nuget", home / ".nuget/packages"}};
  for (const char* name :
       {"yarn", "node", "deno", "pypoetry", "composer", "ms-playwright", "puppeteer"})
    caches.push_back({name, general / name});
  if (!environment_variable("GOMODCACHE").empty())
    caches.push_back({"go-modules", {}, "GOMODCACHE"});
  return caches;
}

/// So that a build in one language does not hold the cache that an install in another needs.
bool may_add_to(std::string_view cache, const Invocation& call) {
  static constexpr auto toolchains = std::to_array<std::array<std::string_view, 2>>({
      {"npm|npx|pnpm|yarn|bun|node", "npm|yarn*|pnpm-store|bun|node|ms-playwright|puppeteer"},
      {"pip*|uv|uvx|poetry|pytest", "pip|uv|pypoetry|pre-commit|ms-playwright"},
      {"cargo", "cargo-*|ccache"},
      {"go", "go-*"},
      {"mvn|mvnw|gradle|gradlew", "maven*|gradle"},
  });
  const auto may_add = [&](const shell::Command& command) {
    const auto* known = std::ranges::find_if(
        toolchains, [&](const auto& entry) { return shell::one_of(command.program, entry[0]); });
    if (known != toolchains.end()) return shell::one_of(cache, (*known)[1]);
    return !command.only_reads && !command.transparent;
  };
  // A server would keep the lock for hours.
  if (call.effects().background) return false;
  const shell::Analysis& analysis = call.parsed_command();
  return call.effects().unknown || !analysis.complete || analysis.commands.empty() ||
         std::ranges::any_of(analysis.commands, may_add);
}

Descriptor lock(const fs::path& file, int operation) {
  Descriptor opened = open_private_file(file, 0);
  return ::flock(opened.get(), operation) == 0 ? std::move(opened) : Descriptor{};
}

/// With an index, the kernel refuses a layer that another mount is writing to.
bool may_share_layers() {
  static const bool may =
      !read_regular_file("/sys/module/overlay/parameters/index", 1).starts_with('Y');
  return may;
}

/// A command can leave any code in a cache, so only a tenant, or the subfolders and worktrees of
/// one repository, share one.
std::string cache_name_for(const Invocation& call) {
  if (!call.tenant().empty()) return sha256({call.tenant()}).substr(0, 32);
  const fs::path workspace = call.workspace();
  const fs::path root = repository_above(workspace).value_or(workspace);
  const fs::path project = shared_git_folder(root).value_or(root / ".git");
  return "own-" + sha256({project.native()}).substr(0, 32);
}

bool is_users(const fs::path& cache) {
  return cache.filename().native().starts_with("own-");
}

/// The caches of all the user's projects, the last used first.
std::vector<fs::path> own_caches_in(const fs::path& parent) {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> by_use;
  std::error_code missing;
  for (const fs::path& folder : fs::directory_iterator{parent, missing}) {
    if (is_users(folder)) by_use.emplace(last_write_time(folder / "use.lock", missing), folder);
  }
  std::vector<fs::path> folders;
  for (const auto& [time, folder] : by_use) folders.push_back(folder);
  return folders;
}

/// It stops counting past `limit`.
std::uint64_t bytes_under(const fs::path& folder, std::uint64_t limit) {
  std::uint64_t bytes = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator
           at{folder, fs::directory_options::skip_permission_denied, error},
       end;
       !error && at != end && bytes <= limit; at.increment(error)) {
    if (std::error_code gone; !at->is_symlink(gone) && at->is_regular_file(gone))
      bytes += at->file_size(gone);
  }
  return bytes;
}

}  // namespace

fs::path cache_folder_of(const SandboxOptions& options) {
  return options.cache_folder.empty() ? user_cache_folder() / "tenter" : options.cache_folder;
}

PackageCaches::PackageCaches(const SandboxOptions& options, const Invocation& call)
    : folder_{cache_folder_of(options) / cache_name_for(call)},
      general_place_{user_cache_folder()} {
  prune_if_due();
  use_ = lock(folder_ / "use.lock", LOCK_SH);
  ::futimens(use_.get(), nullptr);
  create_private_folders(folder_ / "data/general");
  if (options.strict) {
    add_for_strict();
    return;
  }
  if (!lies_in(general_place_, options.writable))
    mounts.push_back({general_place_, {"--bind", folder_ / "data/general", general_place_}});
  for (const auto& [name, usual, variable] : known_caches()) {
    const fs::path users = user_path(variable, usual);
    if (!lies_in(users, options.writable)) add(users, name, may_add_to(name, call));
    if (*variable != '\0') environment.push_back(fmt::format("{}={}", variable, users.native()));
  }
}

void PackageCaches::add_for_strict() {
  mounts.push_back({strict_place, {"--bind", folder_ / "data/general", strict_place}});
  environment = {fmt::format("XDG_CACHE_HOME={}", strict_place),
                 fmt::format("npm_config_cache={}/npm", strict_place),
                 fmt::format("GOMODCACHE={}/go-modules", strict_place)};
  if (environment_variable("CARGO_HOME").empty())
    environment.push_back(fmt::format("CARGO_HOME={}/cargo", strict_place));
}

void PackageCaches::add(const fs::path& users, const std::string& name, bool may_add) {
  std::error_code missing;
  const fs::path real = canonical(users, missing);
  const bool is_in_general = users.parent_path() == general_place_;
  const fs::path own =
      folder_ / "data/general" / (is_in_general ? users.filename() : fs::path{name});
  // Commands write around it, and bubblewrap must not follow a link of theirs.
  if (!is_directory(symlink_status(own, missing))) {
    remove(own, missing);
    create_private_folders(own);
  }
  if (real.empty() || !can_overlay(real, folder_)) {
    if (is_in_general) return;
    if (real.empty()) {
      mounts.push_back({users, {"--symlink", general_place_ / name, users}, true});
      return;
    }
    // Not from the general folder, where a command could put a link in its place.
    create_private_folders(folder_ / "data/plain" / name);
    mounts.push_back({users, {"--bind", folder_ / "data/plain" / name, users}});
    return;
  }

  const fs::path upper = folder_ / "data/upper" / name;
  const fs::path work = folder_ / "data/work" / name;
  create_private_folders(upper);
  create_private_folders(work);
  Mount& mount = mounts.emplace_back(Mount{users, {"--overlay-src", real}});
  // Two mounts cannot write to one upper folder, so what a second command adds goes with it.
  if (Descriptor right =
          may_add ? lock(folder_ / (name + ".lock"), LOCK_EX | LOCK_NB) : Descriptor{}) {
    writing_.push_back(std::move(right));
    mount.arguments.insert(mount.arguments.end(), {"--overlay", upper, work, users});
    return;
  }
  if (may_share_layers()) mount.arguments.insert(mount.arguments.end(), {"--overlay-src", upper});
  mount.arguments.insert(mount.arguments.end(), {"--tmp-overlay", users});
}

void PackageCaches::prune_if_due() const {
  const bool is_own = is_users(folder_);
  const fs::path stamp = (is_own ? folder_.parent_path() : folder_) / "measured";
  std::error_code error;
  const auto last = last_write_time(stamp, error);
  if (!error && fs::file_time_type::clock::now() - last < pruning_interval) return;
  const Descriptor alone = lock(folder_ / "use.lock", LOCK_EX | LOCK_NB);
  if (!alone) return;
  open_private_file(stamp, O_TRUNC);
  ::futimens(alone.get(), nullptr);
  std::uint64_t room = max_kept_bytes;
  for (const fs::path& cache :
       is_own ? own_caches_in(folder_.parent_path()) : std::vector{folder_}) {
    const std::uint64_t bytes = bytes_under(cache / "data", room);
    if (bytes <= room) {
      room -= bytes;
    } else if (const Descriptor unused = lock(cache / "use.lock", LOCK_EX | LOCK_NB);
               unused || cache == folder_) {
      remove_tree(cache / "data");
    }
  }
}

}  // namespace tenter
