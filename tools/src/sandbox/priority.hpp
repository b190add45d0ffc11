#pragma once

#include <fcntl.h>
#include <linux/sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <string>

#include <fmt/format.h>

#include <tenter/io/files.hpp>

namespace tenter {

/// Lets a tenant's command have the CPU that Tenter's own work for all tenants leaves over.
///
/// Where Linux shares the CPU among sessions first (see "autogroup" in sched(7)), the command's new
/// session has to be lowered too. Without privileges the kernel allows that ten times a second on
/// the whole machine, so it may take several tries.
class LowPriority {
 public:
  /// For the child, after `setsid`. It only calls the kernel.
  void enter() {
    ::setpriority(PRIO_PROCESS, 0, scheduling_.niceness);  // The next call may be refused.
    ::syscall(SYS_sched_setattr, 0, &scheduling_, 0);
    const auto file = ::syscall(SYS_openat, AT_FDCWD, "/proc/self/autogroup", O_WRONLY | O_CLOEXEC);
    lower_session(file);
  }

  /// From time to time, while the command runs. Blocks.
  void retry(pid_t leader) {
    if (!must_retry_) return;
    const Descriptor file{
        ::open(fmt::format("/proc/{}/autogroup", leader).c_str(), O_WRONLY | O_CLOEXEC)};
    lower_session(file.get());
  }

 private:
  /// A tenth of the weight, so that a command still gets on where other programs fill the machine.
  static constexpr int step = 10;

  /// The kernel's `sched_attr`, which glibc declares only from 2.41 on.
  struct Scheduling {
    std::uint32_t size = sizeof(Scheduling);
    std::uint32_t policy = 0;
    std::uint64_t flags = SCHED_FLAG_KEEP_POLICY;
    std::int32_t niceness = ::getpriority(PRIO_PROCESS, 0) + step;
    std::uint32_t priority = 0;
    /// Since Linux 6.12, a thread that wakes interrupts one with a longer time slice than its own.
    /// Otherwise each of an edit's many wake-ups waits for the command's slice to end.
    std::uint64_t slice_nanoseconds = 10'000'000;
    std::uint64_t deadline = 0;
    std::uint64_t period = 0;
  };

  void lower_session(long file) {
    must_retry_ = ::syscall(SYS_write, file, text_.data(), text_.size()) < 0 && errno == EAGAIN;
  }

  Scheduling scheduling_;
  std::string text_ = std::to_string(step);
  bool must_retry_ = false;
};

}  // namespace tenter
