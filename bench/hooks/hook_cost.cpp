// What a chain of hooks costs through the public API, as a line of JSON for each kind and length.
#include <algorithm>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/spdlog.h>

#include <tenter/io/json.hpp>

#include "../flags.hpp"
#include "../process.hpp"
#include "allocation_count.hpp"
#include "cases.hpp"

namespace bench {
namespace {

using namespace tenter;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Nanoseconds = std::chrono::duration<double, std::nano>;

constexpr int rounds = 7;
constexpr Nanoseconds round_time = 20ms;
constexpr Nanoseconds load_time = 200ms;
constexpr long max_sessions = 100;
/// Slow chains get fewer sessions, so that one call from each takes about this long.
constexpr Nanoseconds max_wave_time = 1s;

/// Calls one chain, and counts that.
class Caller {
 public:
  Caller(const HookCase& kind, int length)
      : kind_{kind},
        chain_{chain_of(kind, length)},
        is_before_{kind.hook.timing() == Timing::before_tool} {
    while (result_.text.size() < 1024) result_.text += "lorem ipsum\n";
  }

  Task<> call(long times) {
    for (calls_ += times; times > 0; --times) {
      Invocation call = kind_.new_call ? kind_.new_call() : usual_call_;
      if (is_before_) {
        co_await chain_.execute_before_tool(std::move(call));
      } else {
        co_await chain_.execute_after_tool(std::move(call), result_);
      }
    }
  }

  void verify_counts() const { verify(kind_, chain_, calls_); }

 private:
  const HookCase& kind_;
  HookManager chain_;
  bool is_before_;
  Invocation usual_call_{"lookup", {{"key", "item-0"}}};
  CallResult result_;
  std::uint64_t calls_ = 0;
};

using Repeat = std::function<Task<>(long times)>;

/// Of one operation.
struct Cost {
  Nanoseconds time;
  Nanoseconds cpu;
  double allocations;
};

Task<Cost> cost_of(const Repeat& repeat, long times) {
  const auto allocations = allocation_count();
  const auto cpu = cpu_time();
  const auto start = Clock::now();
  co_await repeat(times);
  const auto count = static_cast<double>(times);
  co_return Cost{(Clock::now() - start) / count, (cpu_time() - cpu) / count,
                 static_cast<double>(allocation_count() - allocations) / count};
}

/// The median round, with nothing else on the loop.
Task<Cost> cost_alone(Repeat repeat) {
  co_await repeat(1);
  long times = 1;
  while ((co_await cost_of(repeat, times)).time * times < round_time / 2) times *= 2;
  std::vector<Cost> costs;
  while (costs.size() < (times > 1 ? rounds : 3)) costs.push_back(co_await cost_of(repeat, times));
  std::ranges::sort(costs, {}, &Cost::time);
  co_return costs[costs.size() / 2];
}

Task<> keep_calling(Caller& caller, long calls, std::vector<Nanoseconds>& times) {
  for (; calls > 0; --calls) {
    co_await yield();
    const auto start = Clock::now();
    co_await caller.call(1);
    times.emplace_back(Clock::now() - start);
  }
}

/// Every call's time, in order, while `sessions` call the chain without a pause.
Task<std::vector<Nanoseconds>> times_under_load(Caller& caller, long sessions, long calls_each) {
  std::vector<Nanoseconds> times;
  times.reserve(sessions * calls_each);
  asio::steady_timer all_done{co_await asio::this_coro::executor, Clock::time_point::max()};
  long running = sessions;
  for (long i = 0; i < sessions; ++i) {
    asio::co_spawn(all_done.get_executor(), keep_calling(caller, calls_each, times),
                   [&](const std::exception_ptr& failure) {
                     rethrow(failure);
                     if (--running == 0) all_done.cancel();
                   });
  }
  boost::system::error_code woken;
  co_await all_done.async_wait(asio::redirect_error(asio::use_awaitable, woken));
  std::ranges::sort(times);
  co_return times;
}

json::object row_of(std::string_view kind, int length, const Cost& cost) {
  return {{"kind", kind},
          {"length", length},
          {"ns", cost.time.count()},
          {"cpu_ns", cost.cpu.count()},
          {"allocations", cost.allocations}};
}

Task<> measure(const HookCase& kind, int length) {
  Caller caller{kind, length};
  const Cost cost = co_await cost_alone([&](long times) { return caller.call(times); });
  const long sessions = std::clamp(std::lround(max_wave_time / cost.time), 2L, max_sessions);
  const long calls_each = std::clamp(std::lround(load_time / cost.time) / sessions, 1L, 500L);
  const auto times = co_await times_under_load(caller, sessions, calls_each);
  caller.verify_counts();

  json::object row = row_of(length > 0 ? kind.name : "none", length, cost);
  row["sessions"] = sessions;
  row["samples"] = times.size();
  row["p50_ns"] = times[times.size() / 2].count();
  row["p99_ns"] = times[times.size() * 99 / 100].count();
  std::cout << row << '\n' << std::flush;
}

Task<> post(long times) {
  for (; times > 0; --times) co_await yield();
}

Task<> measure_all(const Flags& flags) {
  co_await sleep_for(1ms);  // From its first timer on, a loop polls between handlers.
  const Scratch scratch;
  spdlog::set_default_logger(spdlog::basic_logger_mt("failures", "/dev/null"));
  ExternalHooks external{{.directory = scratch.path()}};
  const std::vector<HookCase> cases = hook_cases({scratch.path(), external, flags.text("--url")});
  for (const HookCase& kind : cases) {
    if (!flags.text("--only").empty() && flags.text("--only") != kind.name) continue;
    if (const int calls = flags.number("--calls"); calls > 0) {
      Caller caller{kind, flags.number("--length")};
      co_await caller.call(calls);
      caller.verify_counts();
      continue;
    }
    if (kind.name == "plain") co_await measure(kind, 0);
    // Next to what it is compared with, because a machine's speed drifts.
    if (kind.name == "suspending")
      std::cout << row_of("bare asio::post", 1, co_await cost_alone(post)) << '\n';
    for (const int length : {1, 10, 100}) co_await measure(kind, length);
  }
  co_await external.close();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::run_main([&] {
    // With --calls it only calls a chain of --length so often, for a profiler to watch.
    const bench::Flags flags{{argv + 1, argv + argc},
                             {{"--url", ""}, {"--only", ""}, {"--calls", "0"}, {"--length", "10"}}};
    boost::asio::io_context loop{1};
    boost::asio::co_spawn(loop, bench::measure_all(flags), bench::rethrow);
    loop.run();
  });
}
