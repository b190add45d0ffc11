#include <random>
#include <set>
#include <thread>

#include <tenter/testing/test_loop.hpp>

#include "report/statistics.hpp"
#include "support/support.hpp"

namespace tenter::test {
namespace {

using Result = BenchComparison::Result;
using Times = std::vector<Duration>;

/// Times around `median` whose neighbours are alike, as on a shared machine.
Times noisy(std::mt19937& random, Duration median, std::size_t count = 100) {
  std::normal_distribution<double> normal;
  Times times;
  for (double drift = normal(random); times.size() < count;) {
    drift = (0.7 * drift) + (std::sqrt(1 - (0.7 * 0.7)) * normal(random));
    times.push_back(std::chrono::round<Duration>(median * std::exp(0.3 * drift)));
  }
  return times;
}

/// Of one hook, which spends `cpu` of each call computing.
BenchReport report_of(const Times& times, Duration cpu = {}, double slowdown = 1) {
  const BenchSummary summary = summarise(times);
  return {
      .samples = "samples",
      .slowdown = slowdown,
      .rows = {{.name = "guard", .summary = summary, .alone = BenchCosts{summary.mean.value, cpu}},
               {.kind = BenchRow::Kind::total, .summary = summary}}};
}

Result verdict_on(BenchReport now, const BenchReport& then) {
  now.compare_with(BenchReport::from_json(json::parse(then.to_json())));
  return now.total().comparison.value().result;
}

const BenchRow& row_of(const BenchReport& report, std::string_view name) {
  const auto row = std::ranges::find(report.rows, name, &BenchRow::name);
  REQUIRE(row != report.rows.end());
  return *row;
}

}  // namespace

TEST_CASE("a benchmark's figures are exact, and too few calls do not bound a p99") {
  Times times;
  for (int i = 0; i < 100; ++i) times.emplace_back(((i * 37 % 100) + 1) * 1ms);
  const BenchSummary summary = summarise(times);
  CHECK(summary.p50.value == 50ms);
  CHECK(summary.p50.low == 40ms);
  CHECK(summary.p50.high == 61ms);
  CHECK(summary.p99.value == 99ms);
  CHECK_FALSE(summary.p99.high);
  CHECK(summary.mean.value == 50'500us);
  CHECK(summary.max == 100ms);
  CHECK_FALSE(summarise(Times{1ms}).mean.high);
}

TEST_CASE("a benchmark's intervals hold the true value, though neighbouring calls are alike") {
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed)
  const auto holds = [](const BenchSummary::Estimate& estimate, double milliseconds) {
    return estimate.low <= milliseconds * 1ms && milliseconds * 1ms <= estimate.high.value_or(1h);
  };
  int p50 = 0;
  int p99 = 0;
  int mean = 0;
  for (int run = 0; run < 200; ++run) {
    const BenchSummary summary = summarise(noisy(random, 10ms, 1000));
    p50 += holds(summary.p50, 10) ? 1 : 0;
    p99 += holds(summary.p99, 10 * std::exp(0.3 * 2.326)) ? 1 : 0;
    mean += holds(summary.mean, 10 * std::exp(0.3 * 0.3 / 2)) ? 1 : 0;
  }
  CHECK(std::min({p50, p99, mean}) >= 180);
}

TEST_CASE("noise is no regression, and a real cost is one") {
  std::mt19937 random{2};  // NOLINT(bugprone-random-generator-seed)
  for (int run = 0; run < 100; ++run) {
    const BenchReport then = report_of(noisy(random, 10ms));
    REQUIRE(verdict_on(report_of(noisy(random, 10ms)), then) == Result::same);
    REQUIRE(verdict_on(report_of(noisy(random, 30ms)), then) == Result::slower);
    REQUIRE(verdict_on(report_of(noisy(random, 3ms)), then) == Result::faster);
  }
}

TEST_CASE("a regression must be of some size, and last") {
  const BenchReport then = report_of(Times(100, 10ms));
  CHECK(verdict_on(report_of(Times(100, 12ms)), then) == Result::same);
  CHECK(verdict_on(report_of(Times(100, 13ms)), then) == Result::slower);
  CHECK(verdict_on(report_of(Times(100, 400us)), report_of(Times(100, 4us))) == Result::same);
  CHECK(verdict_on(report_of(Times(4, 1s)), then) == Result::unclear);

  Times burst(100, 10ms);
  std::fill_n(burst.begin() + 20, 50, 200ms);
  CHECK(verdict_on(report_of(burst), then) == Result::same);
  Times one_tool(100, 10ms);
  for (std::size_t i = 0; i < one_tool.size(); i += 10) one_tool[i] = 100ms;
  CHECK(verdict_on(report_of(one_tool), then) == Result::slower);
}

TEST_CASE("a busier machine excuses computing, and not waiting") {
  const BenchReport now = report_of(Times(100, 40ms), 10ms, 4);
  CHECK(verdict_on(now, report_of(Times(100, 10ms), 10ms)) == Result::unclear);
  CHECK(verdict_on(now, report_of(Times(100, 10ms), 10us)) == Result::slower);
}

TEST_CASE("a process that waits for a core is no regression, unless it computes more") {
  const auto run = [](Duration time, Duration child_cpu, double slowdown) {
    BenchReport report = report_of(Times(100, time), 600us, slowdown);
    report.rows.front().alone.value().child_cpu = child_cpu;
    return report;
  };
  const BenchReport then = run(2ms, 1400us, 1.3);
  CHECK(verdict_on(run(8ms, 2700us, 1.55), then) == Result::unclear);
  CHECK(verdict_on(run(8ms, 7ms, 1.55), then) == Result::slower);
  CHECK(verdict_on(run(8ms, 1400us, 1), then) == Result::slower);
  CHECK(verdict_on(run(30ms, 1400us, 1.55), then) == Result::slower);
}

TEST_CASE("a hook of the baseline must be timed, under its name or another") {
  const BenchReport then = report_of(Times(100, 10ms));
  BenchReport now = then;
  now.rows.front().name = "renamed";
  now.compare_with(then);
  CHECK(now.problems().empty());
  now = report_of(Times(100, 1us));
  now.rows.erase(now.rows.begin());
  now.compare_with(then);
  CHECK_THAT(now.problems().at(0), has("guard (before_tool) is in the baseline"));
  CHECK(now.total().comparison.value().result == Result::unclear);
}

TEST_CASE("events go on past their time until they can be compared") {
  const std::vector hooks{
      session_hook(Timing::stop, "slow", [](const SessionContext&) { return sleep_for(4s); })};
  const BenchReport report = testing::TestLoop{}.run(bench_hooks(hooks));
  CHECK(row_of(report, "slow").times.size() == min_times_to_compare);
}

TEST_CASE("under load, a queue that moves to another hook is no regression") {
  BenchReport then = report_of(Times(100, 50ms));
  then.rows.front().summary = summarise(Times(100, 10ms));
  BenchReport now = report_of(Times(100, 50ms));
  now.compare_with(then);
  CHECK(now.problems().size() == 1);
  then.load = now.load = {8};
  now.compare_with(then);
  CHECK(now.problems().empty());
}

TEST_CASE("a growing backlog shows that a rate was not held, and a pause does not") {
  Times backlog;
  for (int i = 0; i < 100; ++i) backlog.emplace_back(20ms + (i * 10ms));
  CHECK(std::abs(rate_achieved(backlog, 100).value() - 50) < 0.01);
  Times pause(100, 1ms);
  for (int i = 0; i < 30; ++i) pause[40 + i] = 300ms - (i * 10ms);
  CHECK_FALSE(rate_achieved(pause, 100));
}

TEST_CASE("bench_hooks tells a hook that waits from one that blocks the loop") {
  std::set<std::string> seen;
  const std::vector hooks{
      before_tool("waits",
                  [&](const BeforeToolContext& call) {
                    seen.insert(json::serialize(call.args()));
                    return sleep_for(2ms);
                  }),
      after_tool("blocks", [](const AfterToolContext&) { std::this_thread::sleep_for(2ms); }),
      session_hook(Timing::before_model, "throws",
                   [](const SessionContext&) { throw std::runtime_error{"no"}; })};
  const BenchReport report = Loop{}.run(bench_hooks(hooks, {.load = {4}, .calls = 12}));

  const BenchRow& waits = row_of(report, "waits");
  CHECK(waits.times.size() == 12);
  CHECK(seen.size() > 12);
  CHECK(waits.summary.value().p50.value >= 2ms);
  CHECK(waits.alone.value().time - waits.alone.value().blocking >= 1ms);
  CHECK(row_of(report, "blocks").alone.value().blocking >= 2ms);
  CHECK_THAT(report.to_json(), has("blocks (after_tool) blocks the loop"));
  CHECK(report.problems() == Strings{"throws (before_model) failed 10 times: no"});
  CHECK(report.problems(3ms).back().find("over the budget") != std::string::npos);
}

TEST_CASE("at a rate, a call's time counts from when it was due") {
  const std::vector hooks{
      before_tool("blocks", [](const BeforeToolContext&) { std::this_thread::sleep_for(5ms); })};
  const BenchReport report = Loop{}.run(bench_hooks(hooks, {.load = {.rate = 1000}, .calls = 20}));
  CHECK(report.total().times.back().time >= (20 * 5ms) - 19ms);
  CHECK(report.total().achieved_rate.value() <= 200);
}

TEST_CASE("a stored session without a workspace gives samples") {
  const Scratch folder;
  const Journal journal = Journal::in_memory();
  Rig rig;
  rig.state = AgentState{"Go.", {.journal = journal}};
  rig.model.calls("list_files").says("Done.");
  rig.run();
  const Snapshots snapshots{folder.root()};
  CHECK(rig.loop.run(stored_samples(journal, rig.state.session_id(), snapshots)).calls.size() == 1);
}

}  // namespace tenter::test
