#include "server/services/hook_times.hpp"

#include <map>
#include <mutex>
#include <set>

#include "core/latency_histogram.hpp"

namespace tenter::app {

struct HookTimes::Table {
  struct Entry {
    LatencyHistogram latency;
    std::uint64_t failures = 0;
    std::uint64_t dropped = 0;
    bool has_detached = false;
  };

  Entry& entry_of(Timing timing, bool is_shadow, std::string_view name) {
    auto& named = entries[{timing, is_shadow}];
    const auto found = named.find(name);
    return found == named.end() ? named[std::string{name}] : found->second;
  }

  std::mutex mutex;
  std::map<std::pair<Timing, bool>, std::map<std::string, Entry, std::less<>>> entries;
};

HookTimes::HookTimes() : table_{std::make_unique<Table>()} {}
HookTimes::~HookTimes() = default;

void HookTimes::count(const HookReport& report) {
  const std::scoped_lock lock{table_->mutex};
  Table::Entry& entry = table_->entry_of(report.timing, report.shadow, report.name);
  entry.has_detached |= report.detached;
  if (report.detached) return;  // It is reported again when it ends.
  if (report.verdict == "dropped") {
    ++entry.dropped;
    return;
  }
  entry.latency.record(report.duration);
  if (!report.error.empty()) ++entry.failures;
}

std::vector<HookStats> HookTimes::of(const std::vector<HookStats>& chain) const {
  const std::scoped_lock lock{table_->mutex};
  std::vector<HookStats> stats;
  std::set<const Table::Entry*> listed;
  for (const HookStats& hook : chain) {
    const Table::Entry& entry = table_->entry_of(hook.timing, hook.shadow, hook.name);
    if (!listed.insert(&entry).second) continue;
    stats.push_back({.name = hook.name,
                     .timing = hook.timing,
                     .calls = entry.latency.count(),
                     .failures = entry.failures,
                     .total = entry.latency.total(),
                     .max = entry.latency.max(),
                     .p50 = entry.latency.percentile(50),
                     .p99 = entry.latency.percentile(99),
                     .async = hook.async || entry.has_detached,
                     .shadow = hook.shadow,
                     .dropped = entry.dropped});
  }
  return stats;
}

}  // namespace tenter::app
