#include "runs/fair_queue.hpp"
#include "support/support.hpp"
#include "tables/shares.hpp"

namespace tenter::test {

TEST_CASE("a fair queue keeps its limits and each tenant's order") {
  FairQueue<int> queue{3, 2};
  for (const int item : {1, 2, 3}) queue.push("a", item);
  CHECK(queue.admit() == 1);
  CHECK(queue.admit() == 2);
  CHECK_FALSE(queue.admit());
  for (const int item : {11, 12}) queue.push("b", item);
  CHECK(queue.admit() == 11);
  CHECK_FALSE(queue.admit());
  queue.release("a");
  CHECK(queue.admit() == 3);
}

TEST_CASE("work goes to the nodes that are least full, and to the tenants that have the fewest") {
  CHECK(own_share(10, {100, 0}, {}) == 10);
  CHECK(own_share(10, {100, 0}, {{100, 0}}) == 5);
  CHECK(own_share(10, {100, 20}, {{100, 0}}) == 0);
  CHECK(own_share(40, {300, 0}, {{100, 0}}) == 30);
  CHECK(own_share(10, {4, 1}, {{2, 2}}) == 3);

  const std::vector<Demand> demands{{"a", 3, 9, 50}, {"b", 0, 2, 10}, {"c", 0, 9, 20}};
  using Shares = std::vector<std::int64_t>;
  CHECK(tenants_shares(1, demands) == Shares{0, 0, 1});
  CHECK(tenants_shares(6, demands) == Shares{1, 2, 3});
  CHECK(tenants_shares(99, demands) == Shares{9, 2, 9});
}

}  // namespace tenter::test
