#pragma once

#include <tenter/io/files.hpp>

namespace tenter {

/// Brings descriptors from a child to its parent, in order.
class DescriptorChannel {
 public:
  DescriptorChannel();

  /// In the child, before `execve`. It only calls the kernel, and fails for a negative number.
  [[nodiscard]] bool send(int descriptor) const;
  /// In the parent, afterwards. No descriptor if none is left.
  [[nodiscard]] Descriptor receive(int patience_ms = 0) const;

 private:
  Descriptor childs_end_;
  Descriptor parents_end_;
};

}  // namespace tenter
