#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include <boost/asio/deferred.hpp>
#include <boost/asio/post.hpp>
#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "async/task_group.hpp"
#include "core/invocation_data.hpp"
#include "report/statistics.hpp"
#include "report/wording.hpp"
#include "run/bench_session.hpp"
#include "run/meters.hpp"
#include "run/samples.hpp"
#include "run/server_tools.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;
using Kind = BenchRow::Kind;
using Samples = std::vector<ReadySample>;

/// Samples are made ready before the clock starts, and beyond so many they come round again.
constexpr std::size_t max_ready_samples = 10'000;
constexpr Duration time_for_events = 10s;
/// A hook runs alone for so many calls, or for so long.
constexpr std::size_t calls_alone = 20;
constexpr Duration time_alone = 500ms;
constexpr Duration drain_patience = 10s;

int place_of(Timing timing) {
  constexpr std::array in_a_call{Timing::before_tool, Timing::permission_request,
                                 Timing::before_connect, Timing::before_apply, Timing::after_tool};
  const auto place = std::ranges::find(in_a_call, timing) - in_a_call.begin();
  return static_cast<int>(place) + (is_for_calls(timing) ? 0 : static_cast<int>(timing));
}

/// Single hooks in the order of their timings, with names by which reports can be told apart.
std::vector<Hook> single_hooks(std::span<const Hook> hooks, bool session_hooks) {
  std::multimap<int, Hook> by_place;
  std::set<std::pair<Timing, std::string>> taken;
  for (const Hook& hook : hooks) {
    for (const Hook& part : hook.parts()) {
      if (!session_hooks && !is_for_calls(part.timing())) continue;
      std::string name = part.name();
      for (int number = 2; !taken.emplace(part.timing(), name).second; ++number)
        name = fmt::format("{} ({})", part.name(), number);
      by_place.emplace(place_of(part.timing()), renamed(part, std::move(name)));
    }
  }
  std::vector<Hook> all;
  for (const auto& [place, hook] : by_place) all.push_back(hook);
  return all;
}

void require_valid(const BenchOptions& options) {
  const auto& [concurrency, rate] = options.load;
  if (concurrency < 1 || concurrency > BenchLoad::max_in_flight)
    throw std::invalid_argument{"the concurrency must be from 1 to 10,000"};
  const bool is_in_range = rate >= 0.01 && rate <= 1e6;
  if (rate != 0 && !is_in_range)
    throw std::invalid_argument{"the rate must be from 0.01 to 1,000,000 calls a second"};
  if (rate != 0 && concurrency != 1)
    throw std::invalid_argument{"a rate decides how many calls are in flight; give only that"};
  if (options.calls > BenchOptions::max_calls)
    throw std::invalid_argument{"at most 1,000,000 calls can be timed; ask for fewer"};
}

Duration sum_of(const BenchRow& row) {
  const std::vector<Duration> times = durations_in(row.times);
  return std::reduce(times.begin(), times.end());
}

void add_shares(std::vector<BenchRow>& rows) {
  for (const BenchRow& whole : rows) {
    if (!is_whole(whole)) continue;
    Duration all = 1ns;
    for (const BenchRow& hook : rows) all += is_part_of(hook, whole) ? sum_of(hook) : Duration{};
    for (BenchRow& hook : rows) {
      if (is_part_of(hook, whole)) hook.share = 1.0 * sum_of(hook) / all;
    }
  }
}

class Bench {
 public:
  Bench(std::span<const Hook> hooks, BenchOptions options)
      : options_{std::move(options)},
        hooks_{single_hooks(hooks, options_.session_hooks)},
        session_{std::make_shared<BenchSession>(options_)},
        chains_{hooks_, session_} {
    if (options_.calls == 0) {
      options_.calls = std::max(
          {std::size_t{100}, options_.samples.calls.size(), 4 * options_.load.concurrency});
    }
  }

  Task<BenchReport> run() {
    co_await prepare_samples();
    if (!options_.samples.have_secrets) options_.samples.have_secrets = co_await find_secrets();
    const double slowdown = co_await slow_blocking(machine_slowdown);
    co_await time_chains();
    const double later_slowdown = co_await slow_blocking(machine_slowdown);
    BenchReport report{options_.load, options_.samples.name, (slowdown + later_slowdown) / 2,
                       std::move(chains_.rows)};
    for (std::size_t i = 0; i < hooks_.size(); ++i)
      co_await measure_alone(hooks_[i], report.rows[i]);
    co_await measure_own_cost(report.rows);
    for (BenchRow& row : report.rows) finish(row);
    add_shares(report.rows);
    report.advice = advice_on(report);
    advise_on_denials(report);
    co_return report;
  }

 private:
  /// The samples of calls, or those of one session timing.
  struct Series {
    Timing timing = Timing::before_tool;
    Samples warm_up;
    Samples timed;
    /// For the hooks alone, which must not find them in a cache either.
    Samples spare;
    std::size_t count = 0;
  };

  [[nodiscard]] CallOrigin new_origin() const { return {session_, "call_" + random_id(12), 1}; }

  /// Without the effects that a tool would declare.
  [[nodiscard]] Invocation unprepared(const SampleCall& sample) const {
    Invocation call{std::make_shared<detail::InvocationData>(
        detail::InvocationData{sample.tool, sample.args, new_origin()})};
    std::ignore = call.parsed_command();
    return call;
  }

  Task<ReadySample> ready(std::shared_ptr<const SampleCall> sample) {
    if (const Tool* tool = tool_called(options_.tools, sample->tool)) {
      const CallOrigin origin = new_origin();
      Invocation call = co_await prepare_call(*tool, sample->args, origin);
      if (problem_with(call).empty()) co_return ReadySample{std::move(call), std::move(sample)};
    }
    Invocation call = unprepared(*sample);
    co_return ReadySample{std::move(call), std::move(sample)};
  }

  Task<Samples> next_calls(std::size_t count) {
    std::vector<std::shared_ptr<const SampleCall>> calls;
    co_await slow_blocking([&] {
      for (const auto& given = options_.samples.calls; calls.size() < count;) {
        calls.push_back(std::make_shared<const SampleCall>(
            given.empty() ? maker_.call(made_++) : given[calls.size() % given.size()]));
      }
    });
    // Each series starts with the same kind.
    made_ += (SampleMaker::kinds - (made_ % SampleMaker::kinds)) % SampleMaker::kinds;
    Samples all;
    for (auto& call : calls) all.push_back(co_await ready(std::move(call)));
    co_return all;
  }

  /// One call of each tool and outcome, so that each worker has started.
  Task<Samples> warm_up_calls() {
    if (options_.samples.calls.empty()) co_return co_await next_calls(SampleMaker::kinds);
    Samples all;
    std::set<std::tuple<std::string_view, Outcome, bool, bool, bool>> seen;
    for (const SampleCall& call : options_.samples.calls) {
      const bool is_new = seen.emplace(call.tool, call.result.outcome, call.needs_approval,
                                       call.connections.empty(), call.changes.empty())
                              .second;
      if (is_new) all.push_back(co_await ready(std::make_shared<const SampleCall>(call)));
    }
    co_return all;
  }

  Samples next_events(Timing timing, std::size_t count) {
    std::vector<const SampleEvent*> given;
    for (const SampleEvent& event : options_.samples.events) {
      if (event.timing == timing) given.push_back(&event);
    }
    Samples all(count);
    const std::vector<std::string> subagents = subagents_for(hooks_, timing);
    for (std::size_t i = 0; i < count; ++i) {
      SampleEvent& event = all[i].event;
      event = given.empty() ? maker_.event(timing, made_++) : *given[i % given.size()];
      if (is_of_subagent(timing) && event.subject.empty())
        event.subject = subagents[i % subagents.size()];
      if (timing == Timing::notification)
        all[i].waiting =
            unprepared(maker_.call((made_++ * SampleMaker::kinds) + SampleMaker::asking_kind));
    }
    return all;
  }

  Task<bool> find_secrets() {
    const Redactor redactor = [&](std::string_view text) {
      return redact_known_formats(chains_.manager().redacted(text));
    };
    co_return co_await slow_blocking([&] { return hold_secrets(options_.samples, redactor); });
  }

  Task<> prepare_samples() {
    const std::size_t given = options_.samples.calls.size();
    Series& calls = series_[Timing::before_tool];
    calls.count = options_.calls;
    calls.warm_up = co_await warm_up_calls();
    calls.timed = co_await next_calls(std::min(calls.count, std::max(given, max_ready_samples)));
    calls.spare = co_await next_calls(std::max(given, calls_alone * SampleMaker::kinds));
    const std::size_t count = std::max(calls.count / 5, std::min<std::size_t>(calls.count, 10));
    for (const Hook& hook : hooks_) {
      const Timing timing = hook.timing();
      if (is_for_calls(timing) || series_.contains(timing)) continue;
      // Three, for the three subjects of `session_start`.
      series_[timing] = {timing, next_events(timing, timing == Timing::session_start ? 3 : 1),
                         next_events(timing, std::min(count, max_ready_samples)),
                         next_events(timing, calls_alone), count};
    }
  }

  Series& series_of(Timing timing) {
    return series_.at(is_for_calls(timing) ? Timing::before_tool : timing);
  }

  /// A series goes on past its time until its hooks can be compared: the slowest need that most.
  [[nodiscard]] bool can_be_compared(const Series& series) const {
    return std::ranges::none_of(chains_.rows, [&](const BenchRow& row) {
      return row.kind != Kind::total && row.timing == series.timing &&
             (row.first || !row.times.empty()) && row.times.size() < min_times_to_compare;
    });
  }

  /// Each call is due when the one before it ends, so a wait for the loop counts too.
  Task<> keep_one_in_flight(const Series& series, std::size_t& next, Deadline end) {
    const auto executor = co_await asio::this_coro::executor;
    while (next < series.count && (Clock::now() < end || !can_be_compared(series))) {
      const std::size_t index = next++;
      const std::size_t number = ++last_number_;
      const Deadline due = Clock::now();
      co_await asio::post(executor, asio::deferred);
      co_await chains_.put(series.timed[index % series.timed.size()], number, due);
    }
  }

  /// Must be awaited shielded.
  Task<> apply_load(const Series& series, Deadline end) {
    const auto caller = co_await asio::this_coro::cancellation_state;
    const auto& [concurrency, rate] = options_.load;
    TaskGroup calls{co_await asio::this_coro::executor};
    std::size_t next = 0;
    for (std::size_t i = 0; rate == 0 && i < concurrency; ++i)
      calls.spawn(interruptible(keep_one_in_flight(series, next, end)));
    Condition never_notified;
    for (const Deadline start = Clock::now(); rate > 0 && next < series.count; ++next) {
      const Deadline due =
          start + std::chrono::round<Duration>(1s * static_cast<double>(next) / rate);
      if (due > end && can_be_compared(series)) break;
      // Also when it is overdue, so that the calls in flight get their turn.
      co_await never_notified.wait(due);
      co_await calls.join(BenchLoad::max_in_flight - 1);
      if (is_cancelled(caller)) break;
      calls.spawn(interruptible(
          chains_.put(series.timed[next % series.timed.size()], ++last_number_, due)));
    }
    co_await calls.join();
    if (is_cancelled(caller)) throw_cancelled();
  }

  Task<> time_chains() {
    const auto listening = session_->report_to(chains_);
    for (const auto& [timing, series] : series_) {
      for (const ReadySample& sample : series.warm_up)
        co_await chains_.put(sample, 0, Clock::now());
    }
    co_await chains_.settle();
    for (BenchRow& row : chains_.rows) {
      if (!row.times.empty()) row.first = std::ranges::min(row.times, {}, &BenchTime::start).time;
      row.times.clear();
    }
    const std::vector<HookStats> warm = stats_of(chains_);
    chains_.denials.clear();

    began_ = Clock::now();
    for (const auto& [timing, series] : series_) {
      Deadline end = never;
      if (!is_for_calls(timing)) end = deadline_after(time_for_events);
      co_await shielded(apply_load(series, end));
      co_await chains_.settle();
    }
    std::ignore = co_await chains_.manager().drain(drain_patience);
    for (std::size_t i = 0; const HookStats& stats : stats_of(chains_)) {
      BenchRow& row = chains_.rows[i];
      // Those of the warm-up are told only if there are no others.
      const std::uint64_t timed = stats.failures - warm[i].failures;
      row.failures = timed > 0 ? timed : stats.failures;
      row.stalls = stats.stalls - warm[i++].stalls;
    }
  }

  /// In the order of the rows.
  static std::vector<HookStats> stats_of(const TimedChains& chains) {
    std::vector<HookStats> all = chains.manager().stats();
    for (auto hook = all.begin(); hook != all.end(); ++hook) {
      if (hook->shadow) all.erase(std::next(hook));
    }
    return all;
  }

  static Task<> call_alone(TimedChains& chains, const Samples& samples, const LoopMeter& meter,
                           BenchCosts& sum, std::vector<Duration>& blocking) {
    const BenchRow& row = chains.rows.front();
    const Deadline end = deadline_after(time_alone);
    for (const ReadySample& sample : samples) {
      const std::size_t before = row.times.size();
      if (before >= calls_alone || (before > 0 && Clock::now() >= end)) break;
      if (row.timing == Timing::permission_request && !sample.rest->needs_approval) continue;
      const Duration cpu = own_cpu();
      const Duration held = meter.held();
      const Deadline start = Clock::now();
      co_await chains.put_to(row.timing, sample, 0);
      co_await chains.settle();
      if (row.times.size() == before) continue;
      sum.time += Clock::now() - start;
      blocking.push_back(meter.held() - held);
      sum.cpu += own_cpu() - cpu;
    }
  }

  /// CPU can be counted only for a whole process, so it is a hook's only while no other runs.
  Task<> measure_alone(const Hook& hook, BenchRow& row) {
    if (row.times.empty()) co_return;
    // What the hook logs must lose its secrets here too.
    const auto redactor = [all = chains_.manager()](std::string_view text) {
      return all.redacted(text);
    };
    const std::array hooks{hook,
                           before_connect(random_id(12), [](const ConnectContext& /*context*/) {},
                                          {.matcher = "no_tool", .redactor = redactor})};
    TimedChains chains{hooks, session_};
    const auto listening = session_->report_to(chains);
    LoopMeter meter;
    BenchCosts sum;
    std::vector<Duration> blocking;
    const Duration children = co_await slow_blocking(descendants_cpu);
    co_await meter.run(call_alone(chains, series_of(hook.timing()).spare, meter, sum, blocking));
    std::ignore = co_await chains.manager().drain(drain_patience);
    const Duration children_after = co_await slow_blocking(descendants_cpu);
    sum.child_cpu = std::max(children_after - children, Duration{});
    if (row.failures == 0) {
      row.failures = chains.manager().stats().front().failures;
      row.error = chains.rows.front().error;
    }
    const auto calls = std::ssize(chains.rows.front().times);
    if (calls == 0) co_return;
    row.alone = {sum.time / calls, sum.cpu / calls, sum.child_cpu / calls,
                 std::reduce(blocking.begin(), blocking.end()) / calls, median_of(blocking)};
  }

  Task<> measure_own_cost(std::vector<BenchRow>& rows) {
    std::vector<Hook> idle;
    idle.reserve(hooks_.size());
    for (const Hook& hook : hooks_) idle.push_back(idle_copy_of(hook, hook.options().shadow));
    TimedChains chains{idle, session_};
    chains.times_hooks = false;
    for (const auto& [timing, series] : series_) {
      for (const ReadySample& sample : std::span{series.spare}.first(calls_alone))
        co_await chains.put(sample, 0, Clock::now());
    }
    std::ignore = co_await chains.manager().drain(drain_patience);
    for (std::size_t i = hooks_.size(); i < rows.size(); ++i) {
      if (!chains.rows[i].times.empty())
        rows[i].own_cost = median_of(durations_in(chains.rows[i].times));
    }
  }

  void advise_on_denials(BenchReport& report) const {
    const bool all_reached = std::ranges::all_of(
        report.rows, [](const BenchRow& row) { return row.summary || !is_for_calls(row.timing); });
    for (const auto& [guard, count] : chains_.denials) {
      if (all_reached && count < options_.calls) continue;
      report.advice.insert(
          report.advice.begin(),
          fmt::format("{} denied {} of the {} calls, which the hooks after it then did not see.",
                      printable_line(preview(guard, 60)), count, options_.calls));
    }
  }

  [[nodiscard]] bool could_quote_secret(const BenchRow& hook) const {
    // A file's old contents can have secrets that no redactor knows any more.
    return options_.samples.have_secrets ||
           (hook.timing == Timing::before_apply && !options_.samples.calls.empty());
  }

  void finish(BenchRow& row) const {
    if (row.failures > 0 && row.error.empty()) row.error = "its work in the background failed";
    if (row.failures > 0 && could_quote_secret(row))
      row.error = "[withheld, since it could quote a secret of the samples]";
    if (row.times.empty()) return;
    std::ranges::sort(row.times, {}, &BenchTime::start);
    for (BenchTime& time : row.times) time.start -= began_.time_since_epoch();
    const std::vector<Duration> times = durations_in(row.times);
    row.summary = summarise(times);
    if (!row.first) row.first = times.front();
    if (is_whole(row)) row.achieved_rate = rate_achieved(times, options_.load.rate);
  }

  BenchOptions options_;
  std::vector<Hook> hooks_;
  std::shared_ptr<BenchSession> session_;
  TimedChains chains_;
  SampleMaker maker_;
  std::size_t made_ = 0;
  /// The calls' are under `before_tool`.
  std::map<Timing, Series> series_;
  std::size_t last_number_ = 0;
  Deadline began_;
};

}  // namespace

Task<BenchReport> bench_hooks(std::vector<Hook> hooks, BenchOptions options) {
  require_valid(options);
  Bench bench{hooks, std::move(options)};
  co_return co_await interruptible(bench.run());
}

}  // namespace tenter
