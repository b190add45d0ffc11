#pragma once

#include <sys/types.h>

#include "posix/descriptor.hpp"

namespace tenter {

/// Leaves the time of its own end as the modification time of `file`, even if that end is
/// `kill -9`: a small process outlives ours by the moment that it takes to write there. Until
/// then it keeps any `flock` on `file`. Constructor and destructor block.
class Witness {
 public:
  /// `file` must outlive it.
  explicit Witness(const Descriptor& file);
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness();

 private:
  const Descriptor& file_;
  Descriptor lifeline_;
  pid_t pid_;
};

}  // namespace tenter
