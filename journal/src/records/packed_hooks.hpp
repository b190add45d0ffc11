#pragma once

#include <string>
#include <vector>

#include <tenter/journal/audit.hpp>

namespace tenter {

/// `HookTrace`s in a quarter of their size. A journal in memory keeps one for each hook and call.
class PackedHooks {
 public:
  void push_back(const HookTrace& hook);
  void shrink_to_fit() { bytes_.shrink_to_fit(); }

  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  [[nodiscard]] std::vector<HookTrace> unpacked() const;

 private:
  std::string bytes_;
};

}  // namespace tenter
