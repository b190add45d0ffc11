#pragma once

#include <sys/types.h>

#include <tenter/io/files.hpp>

namespace tenter {

/// Leaves the time of its own end as the modification time of `file`, even if that end is
/// `kill -9`: a small process outlives ours by the moment that it takes to write there. Until
/// then it keeps any `flock` on `file`. Constructor and destructor block.
class ExitStamp {
 public:
  /// `file` must outlive it.
  explicit ExitStamp(const Descriptor& file);
  ExitStamp(const ExitStamp&) = delete;
  ExitStamp& operator=(const ExitStamp&) = delete;
  ~ExitStamp();

 private:
  const Descriptor& file_;
  Descriptor lifeline_;
  pid_t pid_;
};

}  // namespace tenter
