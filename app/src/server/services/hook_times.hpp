#pragma once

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

 private:
  struct Table;
  std::unique_ptr<Table> table_;
};

}  // namespace tenter::app
