#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include <tenter/hooks/hook_manager.hpp>

namespace tenter::app {

/// What `/v1/hooks` shows. A hook is known by its name and timing, as in `/metrics`, so its figures
/// cover all loops and outlast a change of the settings. Any thread may use it.
class HookTimes {
 public:
  HookTimes();
  ~HookTimes();

  void count(const HookReport& report);
  /// Those of the hooks in `chain`, in its order. It has their names without any number.
  [[nodiscard]] std::vector<HookStats> of(const std::vector<HookStats>& chain) const;
  /// When the counting began.
  [[nodiscard]] std::chrono::system_clock::time_point since() const { return since_; }

 private:
  struct Table;
  std::unique_ptr<Table> table_;
  std::chrono::system_clock::time_point since_ = std::chrono::system_clock::now();
};

}  // namespace tenter::app
