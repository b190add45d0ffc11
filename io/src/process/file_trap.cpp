#include "process/file_trap.hpp"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <deque>

#include <fmt/format.h>

#include "log/log.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr int max_symlinks = 40;  // as in Linux
constexpr std::uint32_t writing_flags = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;
constexpr std::uint32_t fchmodat2_number = 452;
/// Then other work gets the thread.
constexpr int max_calls_in_turn = 256;
constexpr int absent = -1;

/// Where a system call has its paths, by the positions of its arguments.
struct Signature {
  enum class Kind { follows_links, names_entry, links, renames };
  struct Path {
    int folder = absent;
    int text = absent;
  };

  std::uint32_t number;
  Kind kind;
  Path first;
  Path second;
  /// Of an `open`, which counts only if it is for writing.
  int flags = absent;
};

using enum Signature::Kind;
constexpr auto signatures = std::to_array<Signature>({
    {SYS_renameat, renames, {0, 1}, {2, 3}},
    {SYS_renameat2, renames, {0, 1}, {2, 3}},
    {SYS_linkat, links, {0, 1}, {2, 3}},
    {SYS_openat, follows_links, {0, 1}, {}, 2},
    {SYS_openat2, follows_links, {0, 1}},
    {SYS_truncate, follows_links, {absent, 0}},
    {SYS_fchmod, follows_links, {0, absent}},
    {SYS_fchmodat, follows_links, {0, 1}},
    {fchmodat2_number, follows_links, {0, 1}},
    {SYS_unlinkat, names_entry, {0, 1}},
    {SYS_mkdirat, names_entry, {0, 1}},
    {SYS_mknodat, names_entry, {0, 1}},
    {SYS_symlinkat, names_entry, {1, 2}},
#ifdef __x86_64__
    {SYS_rename, renames, {absent, 0}, {absent, 1}},
    {SYS_link, links, {absent, 0}, {absent, 1}},
    {SYS_open, follows_links, {absent, 0}, {}, 1},
    {SYS_creat, follows_links, {absent, 0}},
    {SYS_chmod, follows_links, {absent, 0}},
    {SYS_unlink, names_entry, {absent, 0}},
    {SYS_rmdir, names_entry, {absent, 0}},
    {SYS_mkdir, names_entry, {absent, 0}},
    {SYS_mknod, names_entry, {absent, 0}},
    {SYS_symlink, names_entry, {absent, 1}},
#endif
});

#ifdef __x86_64__
constexpr std::uint32_t architecture = AUDIT_ARCH_X86_64;
#else
constexpr std::uint32_t architecture = AUDIT_ARCH_AARCH64;
#endif

constexpr sock_filter load(std::size_t offset) {
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<std::uint32_t>(offset));
}

constexpr sock_filter answer(std::uint32_t action) {
  return BPF_STMT(BPF_RET | BPF_K, action);
}

constexpr sock_filter skip_unless(std::uint16_t test, std::uint32_t value, std::uint8_t steps) {
  return {static_cast<std::uint16_t>(BPF_JMP | test | BPF_K), 0, steps, value};
}

/// Follows `path` as the kernel would for that process.
std::string resolved_for(pid_t pid, const fs::path& path, bool follows_last) {
  fs::path real = "/";
  std::deque<fs::path> ahead{path.begin(), path.end()};
  for (int followed = 0; !ahead.empty() && followed <= max_symlinks;) {
    const fs::path part = std::move(ahead.front());
    ahead.pop_front();
    if (part.empty() || part == ".") continue;
    real = part == ".." ? real.parent_path() : real / part;
    if (real == "/proc/thread-self") real = "/proc/self";
    if (real == "/proc/self" || (ahead.empty() && !follows_last)) continue;
    const std::string_view name = real.native();
    const std::string link = name.starts_with("/proc/self/")
                                 ? fmt::format("/proc/{}{}", pid, name.substr(10))
                                 : fmt::format("/proc/{}/root{}", pid, name);
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(link, not_a_link);
    if (not_a_link) continue;
    ++followed;
    real = real.parent_path();
    ahead.insert(ahead.begin(), target.begin(), target.end());
  }
  return real;
}

/// At a bad address it reads nothing, and the kernel then refuses the call.
void read_memory(const seccomp_notif& call, int argument, void* to, std::size_t size) {
  const Descriptor memory{
      ::open(fmt::format("/proc/{}/mem", call.pid).c_str(), O_RDONLY | O_CLOEXEC)};
  if (!memory) throw_errno("cannot read the program's memory");
  std::ignore = ::pread(memory.get(), to, size, static_cast<off_t>(call.data.args[argument]));
}

std::string path_in(const seccomp_notif& call, Signature::Path place, bool follows_last) {
  const auto pid = static_cast<pid_t>(call.pid);
  std::array<char, PATH_MAX + 1> text{};
  if (place.text != absent) read_memory(call, place.text, text.data(), PATH_MAX);
  const int folder =
      place.folder == absent ? AT_FDCWD : static_cast<int>(call.data.args[place.folder]);
  const fs::path start =
      folder == AT_FDCWD ? "/proc/self/cwd" : fmt::format("/proc/self/fd/{}", folder);
  std::string_view given = text.data();
  given = given.substr(0, std::max<std::size_t>(given.find_last_not_of('/') + 1, 1));
  return resolved_for(pid, start / given, follows_last);
}

bool admits(const FileTrap& trap, const seccomp_notif& call) {
  const auto number = static_cast<std::uint32_t>(call.data.nr);
  const Signature& signature = *std::ranges::find(signatures, number, &Signature::number);
  try {
    // Its flags lie in memory, where the filter cannot look.
    if (number == SYS_openat2) {
      std::uint64_t flags = writing_flags;
      read_memory(call, 2, &flags, sizeof flags);
      if ((flags & writing_flags) == 0) return true;
    }
    FileCall described{static_cast<pid_t>(call.pid),
                       {path_in(call, signature.first,
                                signature.kind == follows_links || signature.kind == links)},
                       signature.kind == renames,
                       number == SYS_renameat2 && (call.data.args[4] & RENAME_EXCHANGE) != 0};
    if (signature.second.text != absent)
      described.paths.push_back(path_in(call, signature.second, false));
    return trap.admit(described);
  } catch (const std::exception& error) {
    log_debug("a change to a file could not be prepared: {}", error.what());
    // A rename that was not prepared fails, if at all, by itself.
    return trap.scope == FileTrap::Scope::renames;
  }
}

}  // namespace

TrapFilter::TrapFilter(FileTrap::Scope scope) {
  const bool takes_writes = scope == FileTrap::Scope::writes;
  // A program that could write unseen is told that there is no such call, and uses another.
  const sock_filter unseen = answer(takes_writes ? SECCOMP_RET_ERRNO | ENOSYS : SECCOMP_RET_ALLOW);
  steps_ = {load(offsetof(seccomp_data, arch)),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, architecture, 1, 0), unseen,
            load(offsetof(seccomp_data, nr))};
  steps_.insert(steps_.end(), {skip_unless(BPF_JEQ, SYS_io_uring_setup, 1), unseen});
  for (const Signature& call : signatures) {
    if (!takes_writes && call.kind != renames) continue;
    if (call.flags == absent) {
      steps_.insert(steps_.end(),
                    {skip_unless(BPF_JEQ, call.number, 1), answer(SECCOMP_RET_USER_NOTIF)});
      continue;
    }
    steps_.insert(steps_.end(),
                  {skip_unless(BPF_JEQ, call.number, 4),
                   load(offsetof(seccomp_data, args) + (call.flags * sizeof(std::uint64_t))),
                   skip_unless(BPF_JSET, writing_flags, 1), answer(SECCOMP_RET_USER_NOTIF),
                   answer(SECCOMP_RET_ALLOW)});
  }
  steps_.push_back(answer(SECCOMP_RET_ALLOW));
}

TrapFilter::~TrapFilter() = default;

bool TrapFilter::install() const {
  const sock_fprog filter{static_cast<unsigned short>(steps_.size()),
                          const_cast<sock_filter*>(steps_.data())};
  // The filter is no boundary, so it need not slow the program down with mitigations.
  constexpr auto flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW |
                         SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
  return ::syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         channel_.send(
             static_cast<int>(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter)));
}

bool serve_trap(int listener, const FileTrap& trap) {
  pollfd state{listener, POLLIN};
  for (int served = 0; served < max_calls_in_turn; ++served) {
    if (::poll(&state, 1, 0) <= 0 || (state.revents & POLLIN) == 0) break;
    seccomp_notif call{};
    if (::ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) continue;  // It was interrupted.
    seccomp_notif_resp reply{.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    if (!admits(trap, call)) reply = {.id = call.id, .error = -EROFS};
    ::ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
  }
  return (state.revents & POLLHUP) == 0;
}

}  // namespace tenter
