#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>

namespace tenter {

/// Shares a number of places among tenants. A free one goes to the tenant that holds the fewest,
/// and among equals to the one that has waited longest. Each tenant's items keep their order.
template <class Item>
class FairQueue {
 public:
  FairQueue(std::size_t places, std::size_t places_per_tenant)
      : places_{places}, places_per_tenant_{places_per_tenant} {}

  void push(const std::string& tenant, Item item) {
    Line& line = lines_[tenant];
    if (line.waiting.empty()) line.since = ++clock_;
    line.waiting.push_back(std::move(item));
  }

  /// Gives a place to the next item, if there are both.
  std::optional<Item> admit() {
    if (taken_ >= places_) return std::nullopt;
    Line* next = nullptr;
    for (auto& [tenant, line] : lines_) {
      if (line.waiting.empty() || line.taken >= places_per_tenant_) continue;
      if (!next || std::pair{line.taken, line.since} < std::pair{next->taken, next->since})
        next = &line;
    }
    if (!next) return std::nullopt;
    ++taken_;
    ++next->taken;
    next->since = ++clock_;
    Item item = std::move(next->waiting.front());
    next->waiting.pop_front();
    return item;
  }

  /// Gives a waiting item a place, even beyond the limits.
  void admit_at_once(const std::string& tenant, const Item& item) {
    Line& line = lines_.at(tenant);
    std::erase(line.waiting, item);
    ++taken_;
    ++line.taken;
  }

  void release(const std::string& tenant) {
    const auto line = lines_.find(tenant);
    --taken_;
    if (--line->second.taken == 0 && line->second.waiting.empty()) lines_.erase(line);
  }

 private:
  struct Line {
    std::deque<Item> waiting;
    std::size_t taken = 0;
    std::uint64_t since = 0;
  };

  std::size_t places_;
  std::size_t places_per_tenant_;
  std::size_t taken_ = 0;
  std::uint64_t clock_ = 0;
  std::map<std::string, Line> lines_;
};

}  // namespace tenter
