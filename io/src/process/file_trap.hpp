#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "process/descriptor_channel.hpp"

struct sock_filter;  // NOLINT(readability-identifier-naming): the kernel's

namespace tenter {

/// A system call that is about to change files.
struct FileCall {
  pid_t process = 0;
  /// Absolute and free of symlinks, as the process sees them. A rename or a link has two.
  std::vector<std::string> paths;
  /// What is at the first path moves to the second; and also the reverse.
  bool moves = false;
  bool exchanges = false;
};

/// Holds up some system calls of a program, and of any that it starts, until `admit` has run. It is
/// a seccomp filter, so it reaches static programs too.
struct FileTrap {
  enum class Scope { renames, writes };

  Scope scope = Scope::renames;
  /// Runs off the loop. If it gives false or throws, the call fails as on a read-only disk.
  std::function<bool(const FileCall&)> admit;
};

/// Sets a trap in one child.
class TrapFilter {
 public:
  explicit TrapFilter(FileTrap::Scope scope);
  TrapFilter(const TrapFilter&) = delete;
  TrapFilter& operator=(const TrapFilter&) = delete;
  ~TrapFilter();

  /// In the child, before `execve`. It only calls the kernel.
  [[nodiscard]] bool install() const;
  /// In the parent, afterwards.
  /// It waits only under ThreadSanitizer, whose `vfork` returns before the child has run.
  [[nodiscard]] Descriptor take_listener() const { return channel_.receive(1000); }

 private:
  std::vector<sock_filter> steps_;
  DescriptorChannel channel_;
};

/// Answers the calls that wait. Returns whether any process is left. Blocks.
bool serve_trap(int listener, const FileTrap& trap);

}  // namespace tenter
