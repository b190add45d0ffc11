#include "assembly/no_links.hpp"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include <fmt/format.h>

#include "input/usage_error.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

/// `LANDLOCK_ACCESS_FS_REFER`, which the headers before Linux 5.19 lack.
constexpr std::uint64_t access_to_move = 1U << 13U;

long checked(long result) {
  if (result >= 0) return result;
  throw std::system_error{errno, std::generic_category(),
                          "a tenant's MCP server needs Landlock, of Linux 5.19 or later"};
}

void allow(long ruleset, const fs::path& folder, std::uint64_t access) {
  const int descriptor = ::open(folder.c_str(), O_PATH | O_CLOEXEC);
  const landlock_path_beneath_attr rule{access, static_cast<int>(checked(descriptor))};
  checked(::syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0));
}

}  // namespace

McpServerSpec launched_without_links(McpServerSpec spec, const fs::path& launcher) {
  if (spec.command.empty()) return spec;
  if (launcher.empty())
    throw UsageError{"a tenant's MCP server cannot start safely; set TenantOptions::launcher"};
  spec.args.insert(spec.args.begin(),
                   {std::string{no_links_flag}, std::exchange(spec.command, launcher)});
  return spec;
}

void launch_without_links(char** command) {
  // Unless it is granted, any ruleset also forbids moving a file to another folder.
  const landlock_ruleset_attr handled{LANDLOCK_ACCESS_FS_MAKE_SYM | access_to_move};
  const long ruleset = checked(::syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0));
  allow(ruleset, "/", access_to_move);
  // For npx and uvx, which install into their caches.
  for (const fs::path cache : {"/tmp/.npm", "/tmp/.cache"}) {
    if (!fs::current_path().native().starts_with(cache.native()) && !is_symlink(cache)) {
      create_directories(cache);
      allow(ruleset, cache, LANDLOCK_ACCESS_FS_MAKE_SYM);
    }
  }
  checked(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  checked(::syscall(SYS_landlock_restrict_self, ruleset, 0));
  fs::current_path("/");
  ::execvp(command[0], command);
  throw std::system_error{
      errno, std::generic_category(),
      fmt::format(
          "cannot start {}; if it is outside the system's folders, add it to sandbox.readable",
          command[0])};
}

}  // namespace tenter
