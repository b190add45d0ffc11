#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include <tenter/io/files.hpp>

namespace tenter {

/// Holds up each rename by a program, or by any that it starts, until `before_rename` has run. It
/// is a seccomp filter, so it reaches static programs too.
struct RenameTrap {
  /// Gets the process, and the absolute path of what would move, as that process sees it. It runs
  /// off the loop, and the rename goes ahead even if it throws.
  std::function<void(pid_t, const std::string&)> before_rename;
};

/// Brings the filter's listener from a child to its parent.
class ListenerChannel {
 public:
  ListenerChannel();

  /// In the child, before `execve`. It only calls the kernel.
  [[nodiscard]] bool install_filter() const;
  /// In the parent, afterwards.
  [[nodiscard]] Descriptor take_listener() const;

 private:
  Descriptor childs_end_;
  Descriptor parents_end_;
};

/// Lets the renames that wait go ahead. Returns whether any process is left. Blocks.
bool serve_renames(int listener, const RenameTrap& trap);

}  // namespace tenter
