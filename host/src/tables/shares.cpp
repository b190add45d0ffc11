#include "tables/shares.hpp"

#include <algorithm>
#include <set>
#include <tuple>

namespace tenter {

std::int64_t own_share(std::int64_t work, Load own, std::vector<Load> others) {
  const auto fullness = [](const Load& load) {
    return load.taken < load.places
               ? static_cast<double>(load.taken + 1) / static_cast<double>(load.places)
               : 2.0;
  };
  const std::int64_t before = own.taken;
  for (; work > 0 && own.taken < own.places; --work) {
    const auto emptiest = std::ranges::min_element(others, {}, fullness);
    ++(emptiest != others.end() && fullness(*emptiest) < fullness(own) ? *emptiest : own).taken;
  }
  return own.taken - before;
}

std::vector<std::int64_t> tenants_shares(std::int64_t places, std::span<const Demand> demands) {
  std::vector<std::int64_t> shares(demands.size());
  std::set<std::tuple<std::int64_t, std::int64_t, std::size_t>> line;
  const auto line_up = [&](std::size_t i) {
    if (shares[i] < demands[i].ready)
      line.emplace(demands[i].running + shares[i], -demands[i].microseconds, i);
  };
  for (std::size_t i = 0; i < demands.size(); ++i) line_up(i);
  for (; places > 0 && !line.empty(); --places) {
    const std::size_t next = std::get<2>(line.extract(line.begin()).value());
    ++shares[next];
    line_up(next);
  }
  return shares;
}

}  // namespace tenter
