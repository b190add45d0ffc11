#include "process/rename_trap.hpp"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstring>

#include <fmt/format.h>

#include "log/log.hpp"

namespace tenter {
namespace {

#ifdef __x86_64__
constexpr std::uint32_t architecture = AUDIT_ARCH_X86_64;
constexpr std::uint32_t plain_rename = SYS_rename;
#else
constexpr std::uint32_t architecture = AUDIT_ARCH_AARCH64;
constexpr std::uint32_t plain_rename = UINT32_MAX;  // There is none.
#endif

/// A message that carries one descriptor.
class Envelope {
 public:
  Envelope() {
    cmsghdr* control = CMSG_FIRSTHDR(&message);
    control->cmsg_len = CMSG_LEN(sizeof(int));
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
  }

  [[nodiscard]] void* descriptor() { return CMSG_DATA(CMSG_FIRSTHDR(&message)); }

  msghdr message{.msg_control = &control_, .msg_controllen = CMSG_SPACE(sizeof(int))};

 private:
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
};

/// Empty if the process has gone.
std::string path_argument(pid_t pid, int folder, std::uint64_t address) {
  const Descriptor memory{::open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDONLY | O_CLOEXEC)};
  std::array<char, PATH_MAX + 1> text{};
  if (::pread(memory.get(), text.data(), PATH_MAX, static_cast<off_t>(address)) <= 0) return {};
  if (text.front() == '/') return text.data();
  const std::string start = folder == AT_FDCWD ? fmt::format("/proc/{}/cwd", pid)
                                               : fmt::format("/proc/{}/fd/{}", pid, folder);
  return std::filesystem::read_symlink(start).string() + '/' + text.data();
}

void announce(const seccomp_notif& call, const RenameTrap& trap) {
  const auto pid = static_cast<pid_t>(call.pid);
  const auto& args = call.data.args;
  const auto number = static_cast<std::uint32_t>(call.data.nr);
  if (number == plain_rename) return trap.before_rename(pid, path_argument(pid, AT_FDCWD, args[0]));
  trap.before_rename(pid, path_argument(pid, static_cast<int>(args[0]), args[1]));
  if (number == SYS_renameat2 && (args[4] & RENAME_EXCHANGE) != 0)
    trap.before_rename(pid, path_argument(pid, static_cast<int>(args[2]), args[3]));
}

}  // namespace

ListenerChannel::ListenerChannel() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0)
    throw_errno("cannot create a socket");
  childs_end_ = Descriptor{ends[0]};
  parents_end_ = Descriptor{ends[1]};
}

bool ListenerChannel::install_filter() const {
  auto steps = std::to_array<sock_filter>({
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, architecture, 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, plain_rename, 3, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_renameat, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_renameat2, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
  });
  const sock_fprog filter{static_cast<unsigned short>(steps.size()), steps.data()};
  // The filter is no boundary, so it need not slow the program down with mitigations.
  constexpr auto flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW |
                         SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
  if (::syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return false;
  const auto listener =
      static_cast<int>(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter));
  Envelope envelope;
  std::memcpy(envelope.descriptor(), &listener, sizeof listener);
  return listener >= 0 && ::syscall(SYS_sendmsg, childs_end_.get(), &envelope.message, 0) == 0;
}

Descriptor ListenerChannel::take_listener() const {
  Envelope envelope;
  int listener = -1;
  if (::recvmsg(parents_end_.get(), &envelope.message, MSG_CMSG_CLOEXEC) == 0 &&
      (envelope.message.msg_flags & MSG_CTRUNC) == 0)
    std::memcpy(&listener, envelope.descriptor(), sizeof listener);
  return Descriptor{listener};
}

bool serve_renames(int listener, const RenameTrap& trap) {
  pollfd state{listener, POLLIN};
  while (::poll(&state, 1, 0) > 0 && (state.revents & POLLIN) != 0) {
    seccomp_notif call{};
    if (::ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) continue;  // It was interrupted.
    try {
      announce(call, trap);
    } catch (const std::exception& error) {
      log_debug("a rename was not prepared: {}", error.what());
    }
    seccomp_notif_resp answer{.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ::ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
  }
  return (state.revents & POLLHUP) == 0;
}

}  // namespace tenter
