// What one hook costs through the public API, with its deadline and its timing.
#include <algorithm>
#include <cstdlib>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <fmt/format.h>

#include <tenter/hooks/hook_manager.hpp>

#include "allocation_count.hpp"

namespace {

using namespace tenter;
using Clock = std::chrono::steady_clock;
using Handler = HookHandler<BeforeToolContext, Verdict>;

constexpr int hook_calls_per_round = 200'000;
constexpr int rounds = 7;

struct Cost {
  double nanoseconds;
  double allocations;
};

Task<> yield() {
  co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
}

/// The median round, for each of the `units` in one `operation`.
template <class Operation>
Task<Cost> measure(int units, Operation operation) {
  const int repeats = hook_calls_per_round / units;
  std::vector<Cost> costs;
  costs.reserve(rounds);
  for (int round = 0; round < rounds; ++round) {
    const auto allocations = allocation_count();
    const auto start = Clock::now();
    for (int i = 0; i < repeats; ++i) co_await operation();
    const std::chrono::duration<double, std::nano> took = Clock::now() - start;
    costs.push_back({took.count() / hook_calls_per_round,
                     static_cast<double>(allocation_count() - allocations) / hook_calls_per_round});
  }
  std::ranges::sort(costs, {}, &Cost::nanoseconds);
  co_return costs[rounds / 2];
}

void print_row(std::string_view name, int length, Cost cost) {
  fmt::print("{:<22}{:>6}{:>10.0f}{:>14.2f}\n", name, length, cost.nanoseconds, cost.allocations);
}

Task<> measure_chains(std::string_view name, Handler handler) {
  const Invocation call{"read_file", {{"path", "README.md"}}};
  for (const int length : {1, 10, 100}) {
    HookManager hooks;
    for (int i = 0; i < length; ++i)
      hooks.register_hook(before_tool(fmt::format("hook_{}", i), handler));
    const Cost cost = co_await measure(length, [&] { return hooks.execute_before_tool(call); });
    for (const HookStats& stats : hooks.stats()) {
      if (stats.calls * length != std::uint64_t{hook_calls_per_round} * rounds ||
          stats.failures > 0) {
        throw std::logic_error{"a hook did not run as often as it should"};
      }
    }
    print_row(name, length, cost);
  }
}

Task<> measure_all() {
  fmt::print("{:<22}{:>6}{:>10}{:>14}\n", "hook", "chain", "ns/hook", "allocs/hook");
  co_await measure_chains("plain function", [](const Invocation&) { return Verdict::proceed(); });
  co_await measure_chains("coroutine",
                          [](const Invocation&) -> Task<Verdict> { co_return Verdict::proceed(); });
  co_await measure_chains("coroutine, suspends", [](const Invocation&) { return yield(); });
  print_row("bare asio::post", 1, co_await measure(1, yield));
}

}  // namespace

int main() {
  try {
    asio::io_context loop{1};
    asio::co_spawn(loop, measure_all(), [](const std::exception_ptr& error) {
      if (error) std::rethrow_exception(error);
    });
    loop.run();
    return 0;
  } catch (const std::exception& error) {
    std::ignore = std::fputs(error.what(), stderr);
    return 1;
  }
}
