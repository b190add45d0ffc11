#pragma once

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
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
    ::setpriority(PRIO_PROCESS, 0, niceness_);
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

  void lower_session(long file) {
    must_retry_ = ::syscall(SYS_write, file, text_.data(), text_.size()) < 0 && errno == EAGAIN;
  }

  int niceness_ = ::getpriority(PRIO_PROCESS, 0) + step;
  std::string text_ = std::to_string(step);
  bool must_retry_ = false;
};

}  // namespace tenter
