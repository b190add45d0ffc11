#include "search/landlock.hpp"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include <tenter/io/blocking.hpp>
#include <tenter/io/environment.hpp>
#include <tenter/shell/paths.hpp>

#include "core/invocation_data.hpp"
#include "process/supervision.hpp"
#include "sandbox/mount_plan.hpp"
#include "sandbox/mounts.hpp"
#include "sandbox/sandbox_state.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

/// Only a huge line takes more, and is left to the sandbox, which counts a tenant's memory.
constexpr rlim_t max_memory_bytes = rlim_t{64} << 20U;
/// The status of a program whose libraries are missing.
constexpr int not_started = 127;

constexpr std::array library_folders{"/lib", "/lib64", "/usr/lib", "/usr/lib64"};
/// All that Landlock's first version knows.
constexpr std::uint64_t any_access = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1U) - 1;
constexpr std::uint64_t to_read = LANDLOCK_ACCESS_FS_READ_FILE;
constexpr std::uint64_t to_run = to_read | LANDLOCK_ACCESS_FS_EXECUTE;

/// Landlock cannot leave out a part of a folder that it allows. Blocks.
bool would_show_hidden(const SandboxOptions& options, const Invocation& call,
                       const fs::path& workspace) {
  const auto context = detail::InvocationData::of(call).command_context.lock();
  if (context && !context->masked.empty()) return true;
  std::vector<fs::path> hidden = hidden_paths(options);
  if (const auto& session = session_of(call)) hidden.emplace_back(session->signing_key_file());
  return std::ranges::any_of(hidden, [&](const fs::path& path) {
    const fs::path real = existing_path(path);
    const auto holds_it = [&](std::string_view folder) {
      return shell::is_within(real.native(), folder);
    };
    return holds_it(workspace.native()) || std::ranges::any_of(library_folders, holds_it);
  });
}

/// No descriptor if the kernel has no Landlock. Blocks.
Descriptor ruleset_for(const fs::path& program, const fs::path& workspace) {
  const landlock_ruleset_attr handled{any_access};
  Descriptor ruleset{
      static_cast<int>(::syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0))};
  const auto allow = [&](const char* path, std::uint64_t access, int flags = 0) {
    const Descriptor opened{::open(path, O_PATH | O_CLOEXEC | flags)};
    const landlock_path_beneath_attr rule{access, opened.get()};
    return ::syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) ==
           0;
  };
  if (!allow(workspace.c_str(), to_read | LANDLOCK_ACCESS_FS_READ_DIR, O_NOFOLLOW | O_DIRECTORY))
    return {};
  allow(program.c_str(), to_run);
  allow("/etc/ld.so.cache", to_read);
  for (const char* folder : library_folders) allow(folder, to_run);
  return ruleset;
}

/// As `Supervision::prepare_child`.
bool restrict_self(const Descriptor& ruleset) {
  const rlimit memory{max_memory_bytes, max_memory_bytes};
  const rlimit no_core{};
  ::setrlimit(RLIMIT_DATA, &memory);  // It fails only where the limit is lower still.
  return ::setrlimit(RLIMIT_CORE, &no_core) == 0 && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::syscall(SYS_landlock_restrict_self, ruleset.get(), 0) == 0;
}

}  // namespace

Task<ProcessResult> run_under_landlock(const Sandbox& sandbox, const Invocation& call,
                                       ProcessOptions rg) {
  Descriptor ruleset;
  co_await blocking([&] {
    const fs::path program = find_program(rg.command.front()).value_or(fs::path{});
    // Any other may be a script, or have its libraries elsewhere.
    if (!program.native().starts_with("/usr/") ||
        would_show_hidden(detail::SandboxState::of(sandbox)->options, call, rg.directory))
      return;
    ruleset = ruleset_for(program, rg.directory);
    rg.command.front() = program;
  });
  if (!ruleset) throw NeedsSandbox{};

  Supervision supervision{.prepare_child = [&] { return restrict_self(ruleset); }};
  rg.supervision = &supervision;
  try {
    const ProcessResult result = co_await run_process(std::move(rg));
    using Ending = ProcessResult::Ending;
    if (result.ending != Ending::signalled &&
        (result.ending != Ending::exited || result.code != not_started))
      co_return result;
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::permission_denied) throw;
  }
  throw NeedsSandbox{};
}

}  // namespace tenter
