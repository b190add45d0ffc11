#include "sandbox/limit_watch.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <cstring>
#include <map>
#include <mutex>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>

#include "posix/regular_file.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kibibyte = 1024;
constexpr std::uint64_t mebibyte = kibibyte * kibibyte;
constexpr std::uint64_t max_limit = std::uint64_t{1} << 30U;
constexpr std::size_t max_file_bytes = 16'384;
/// The two of bubblewrap.
constexpr std::uint64_t own_processes = 2;
constexpr const char* launcher_program = "/usr/bin/prlimit";

std::mutex tenants_mutex;
std::map<std::string, std::map<const LimitWatch*, LimitWatch::Usage>> tenants_commands;

std::uint64_t machine_memory() {
  return static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
}

/// The number after `name` in a file of /proc; 0 if there is none.
std::uint64_t number_after(std::string_view text, std::string_view name) {
  const std::size_t start = text.find(name);
  if (start == std::string_view::npos) return 0;
  const std::string_view rest = trimmed(text.substr(start + name.size()));
  std::uint64_t number = 0;
  std::from_chars(rest.data(), rest.data() + rest.size(), number);
  return number;
}

std::string read_process_file(const fs::path& file) {
  try {
    return read_regular_file(file, max_file_bytes);
  } catch (const std::system_error&) {
    return {};  // The process has gone.
  }
}

std::uint64_t bytes_in(const fs::path& folder) {
  std::uint64_t bytes = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator
           at{folder, fs::directory_options::skip_permission_denied, error},
       end;
       !error && at != end; at.increment(error)) {
    if (struct stat status{}; ::lstat(at->path().c_str(), &status) == 0)
      bytes += static_cast<std::uint64_t>(status.st_blocks) * S_BLKSIZE;
  }
  return bytes;
}

/// Before Linux 5.14, the limit on processes counts all that the user has on the machine.
bool counts_processes_by_namespace() {
  utsname system{};
  return ::uname(&system) == 0 && ::strverscmp(system.release, "5.14") >= 0;
}

}  // namespace

std::uint64_t usual_memory_mib(bool is_strict) {
  const std::uint64_t all = machine_memory() / mebibyte;
  return is_strict ? std::min<std::uint64_t>(all / 2, 8192)
                   : std::min<std::uint64_t>(all / 4 * 3, 16'384);
}

LimitWatch::LimitWatch(const SandboxOptions& options, std::string tenant,
                       const fs::path& temp_folder)
    : tenant_{std::move(tenant)} {
  const CommandLimits& given = options.limits;
  const std::uint64_t memory =
      given.memory_mib > 0 ? given.memory_mib : usual_memory_mib(options.strict);
  limits_ = {std::min(memory, max_limit) * mebibyte, std::min(given.processes, max_limit),
             std::min(given.written_mib, max_limit) * mebibyte};
  struct statfs disk{};
  if (::statfs(temp_folder.c_str(), &disk) == 0 && disk.f_type == TMPFS_MAGIC)
    temp_in_memory_ = temp_folder;
  cgroup_ = Cgroup::make(limits_.memory, limits_.processes + own_processes);

  rlimit size{};
  rlimit processes{};
  ::getrlimit(RLIMIT_FSIZE, &size);
  ::getrlimit(RLIMIT_NPROC, &processes);
  max_file_size_ = std::min<rlim_t>(limits_.written, size.rlim_max);
  // With room above our own limit, so that we see it passed and can say so.
  const rlim_t room = limits_.processes + (limits_.processes / 4) + 16;
  if (counts_processes_by_namespace() && room < processes.rlim_cur) max_processes_ = room;
}

LimitWatch::~LimitWatch() {
  const std::scoped_lock lock{tenants_mutex};
  const auto commands = tenants_commands.find(tenant_);
  if (commands == tenants_commands.end()) return;
  commands->second.erase(this);
  if (commands->second.empty()) tenants_commands.erase(commands);
}

std::vector<std::string> LimitWatch::launcher() const {
  if (::access(launcher_program, X_OK) != 0) return {};
  std::vector<std::string> words{launcher_program, fmt::format("--fsize={}", max_file_size_)};
  if (max_processes_ > 0) words.push_back(fmt::format("--nproc={}", max_processes_));
  words.emplace_back("--");
  return words;
}

bool LimitWatch::set_resource_limits() const {
  const auto set = [](auto resource, rlim_t value) {
    const rlimit limit{value, value};
    return ::setrlimit(resource, &limit) == 0;
  };
  // The kernel counts processes by user namespace, so in a new one only this command's count.
  return set(RLIMIT_FSIZE, max_file_size_) &&
         (max_processes_ == 0 || (own_users_.enter_new() && set(RLIMIT_NPROC, max_processes_)));
}

bool LimitWatch::prepare_child() const {
  // If the machine runs out of memory after all, the kernel ends a command and not Tenter.
  const auto score =
      ::syscall(SYS_openat, AT_FDCWD, "/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
  ::syscall(SYS_write, score, "1000", 4);
  return !cgroup_ || cgroup_->enter();
}

/// A page that several processes share counts for each, unless `is_exact`, which takes longer.
LimitWatch::Usage LimitWatch::measure(const fs::path& root, bool is_exact) const {
  Usage usage;
  std::uint64_t shared = 0;
  std::uint64_t all_output = 0;
  std::error_code error;
  for (fs::directory_iterator at{root / "proc", error}, end; !error && at != end;
       at.increment(error)) {
    if (std::isdigit(at->path().filename().native().front()) == 0) continue;
    const std::string status = read_process_file(at->path() / "status");
    const std::string exact = is_exact ? read_process_file(at->path() / "smaps_rollup") : "";
    usage.processes += number_after(status, "\nThreads:");
    usage.memory +=
        kibibyte * (exact.empty()
                        ? number_after(status, "\nRssAnon:") + number_after(status, "\nVmSwap:")
                        : number_after(exact, "\nPss_Anon:") + number_after(exact, "\nSwapPss:"));
    shared += kibibyte * (exact.empty() ? number_after(status, "\nRssShmem:")
                                        : number_after(exact, "\nPss_Shmem:"));
    // These include the children that it has waited for.
    const std::string io = read_process_file(at->path() / "io");
    usage.written += number_after(io, "\nwrite_bytes:");
    all_output += number_after(io, "wchar:");
  }
  // The kernel's count for disks leaves a tmpfs out. Its count of all output has pipes too.
  if (!temp_in_memory_.empty() && all_output > std::min(limits_.memory, limits_.written) / 4) {
    const std::uint64_t stored = std::min(all_output, bytes_in(temp_in_memory_));
    usage.memory += stored;
    usage.written += stored;
  }
  if (struct statfs devices{}; ::statfs((root / "dev").c_str(), &devices) == 0)
    shared =
        std::max<std::uint64_t>(shared, (devices.f_blocks - devices.f_bfree) * devices.f_bsize);
  usage.memory += shared;
  return usage;
}

/// Of a tenant's commands that are too much together, the largest has to go.
bool LimitWatch::is_past_tenants_share(const Usage& usage) const {
  if (tenant_.empty()) return false;
  const std::scoped_lock lock{tenants_mutex};
  auto& commands = tenants_commands[tenant_];
  commands[this] = usage;
  const auto is_largest_past = [&](std::uint64_t Usage::* measure, std::uint64_t share) {
    std::uint64_t total = 0;
    for (const auto& [command, other] : commands) {
      if (other.*measure > usage.*measure) return false;
      total += other.*measure;
    }
    return total > share;
  };
  return is_largest_past(&Usage::memory, std::max(limits_.memory, machine_memory() / 2)) ||
         is_largest_past(&Usage::processes,
                         std::max(limits_.processes, 2 * CommandLimits{}.processes));
}

bool LimitWatch::keeps_limits(pid_t bubblewrap) {
  const std::string first =
      read_process_file(fmt::format("/proc/{0}/task/{0}/children", bubblewrap));
  const fs::path root = fmt::format("/proc/{}/root", number_after(first, ""));
  // Until the sandbox is set up, its first process still sees the machine's own files.
  if (std::error_code gone; first.empty() || equivalent(root / "proc", "/proc", gone) || gone)
    return true;
  Usage usage = measure(root, false);
  if (usage.memory > limits_.memory / 2) usage = measure(root, true);
  if (is_past_tenants_share(usage)) passed_ = Limit::tenants_share;
  if (usage.written > limits_.written) passed_ = Limit::written;
  if (usage.memory > limits_.memory) passed_ = Limit::memory;
  if (usage.processes >= limits_.processes + own_processes ||
      (cgroup_ && cgroup_->ran_out_of_processes()))
    passed_ = Limit::processes;
  return passed_ == Limit::none;
}

std::string LimitWatch::note_on(const ProcessResult& result) const {
  const auto note = [](std::string_view limit, std::string_view key) {
    return fmt::format(
        "[The command passed its limit of {}. Do less at a time, or ask the user to raise "
        "sandbox.limits.{}.]",
        limit, key);
  };
  if (passed_ == Limit::memory || (cgroup_ && cgroup_->ran_out_of_memory()))
    return note(fmt::format("{} MiB of memory", limits_.memory / mebibyte), "memoryMiB");
  if (passed_ == Limit::processes || (cgroup_ && cgroup_->ran_out_of_processes()))
    return note(fmt::format("{} processes and threads", limits_.processes), "processes");
  // As a shell reports the signal for a file that is too large.
  const bool was_too_large =
      result.ending == ProcessResult::Ending::exited && result.code == 128 + SIGXFSZ;
  if (passed_ == Limit::written || was_too_large)
    return note(fmt::format("{} MiB written", limits_.written / mebibyte), "writtenMiB");
  if (passed_ == Limit::none) return {};
  return "[The tenant's commands together passed their limit of memory or processes, and this was "
         "the largest. Run fewer at a time.]";
}

}  // namespace tenter
