#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include <tenter/hooks/timing.hpp>
#include <tenter/io/clock.hpp>
#include <tenter/io/json.hpp>

namespace tenter {

/// With three digits, as a report shows it: `412 ns`, `3.14 µs`, `20.1 ms`.
std::string bench_time_text(Duration time);

struct BenchLoad {
  static constexpr std::size_t max_in_flight = 10'000;

  /// How many calls are in flight, each started when another ends.
  std::size_t concurrency = 1;
  /// In place of that: calls a second, however many are in flight. Each counts from when it was
  /// due.
  double rate = 0;

  bool operator==(const BenchLoad&) const = default;
};

/// One timed call. Its `start` counts from the start of the benchmark.
struct BenchTime {
  std::size_t call = 0;
  Duration start{};
  Duration time{};
};

struct BenchSummary {
  /// A figure with its 95% confidence interval.
  struct Estimate {
    Duration value{};
    Duration low{};
    /// Absent if the calls are too few to bound it.
    std::optional<Duration> high;
  };

  Estimate p50;
  Estimate p99;
  Estimate mean;
  Duration max{};
  /// Of up to ten blocks of consecutive calls. Neighbours share the machine's noise, so blocks
  /// stand in for independent samples.
  std::vector<Duration> block_means;
  std::vector<Duration> block_medians;
};

/// What a call of a hook costs on average, when nothing else runs.
struct BenchCosts {
  Duration time{};
  /// In this process, on any thread; and in its child processes and workers.
  Duration cpu{};
  Duration child_cpu{};
  /// How long it keeps the loop's thread, whether it computes or sleeps there.
  Duration blocking{};
  Duration median_blocking{};

  [[nodiscard]] Duration waiting() const { return std::max(time - cpu - child_cpu, Duration{}); }
};

struct BenchComparison {
  /// `unclear`: the calls were too few, or the machine's load or a queue could explain the
  /// difference.
  enum class Result { same, slower, faster, unclear };

  Result result = Result::same;
  Duration baseline_p50{};
  Duration baseline_mean{};
};

/// The figures of one hook, of one timing's chain, or of all the chains of a call.
struct BenchRow {
  enum class Kind { hook, chain, total };

  Kind kind = Kind::hook;
  /// A total has none.
  Timing timing = Timing::before_tool;
  /// Of a hook, as in `HookStats`.
  std::string name;
  /// No call waits for such a hook. Its times are those of its work in the background.
  bool async = false;
  bool shadow = false;

  /// In the order of the calls, without the warm-up. They include waits in queues.
  std::vector<BenchTime> times;
  /// Absent if there are none.
  std::optional<BenchSummary> summary;
  /// The very first call, which is part of the warm-up.
  std::optional<Duration> first;
  /// Absent unless the baseline has figures for it.
  std::optional<BenchComparison> comparison;

  // Of a hook.
  std::size_t failures = 0;
  /// One of them, without secrets.
  std::string error;
  /// As in `HookStats`.
  std::size_t stalls = 0;
  std::size_t dropped = 0;
  /// Its part of the time that calls, or the events of its timing, waited for hooks.
  double share = 0;
  std::optional<BenchCosts> alone;

  // Of a chain or a total.
  /// The median with hooks that do nothing, which is Tenter's own cost.
  std::optional<Duration> own_cost;
  /// Set if calls ended more slowly than the rate made them due.
  std::optional<double> achieved_rate;
};

/// How far apart two runs must be, beyond their noise, to differ. Both must hold.
struct BenchTolerance {
  double ratio = 1.25;
  Duration difference = std::chrono::microseconds{500};
};

struct BenchReport {
  BenchLoad load;
  /// `BenchSamples::name`.
  std::string samples;
  /// How much longer than its CPU time a computation took on this machine. 1 if that was idle.
  double slowdown = 1;
  /// The hooks by timing, then the chains, then the total.
  std::vector<BenchRow> rows;
  std::vector<std::string> advice;

  /// What all hooks add to a call.
  [[nodiscard]] const BenchRow& total() const { return rows.back(); }

  /// Throws `std::invalid_argument` unless a run with that load and samples can be compared with
  /// this one.
  void require_comparable(const BenchLoad& other_load, const std::string& other_samples) const;
  /// Sets the rows' `comparison`. Throws likewise.
  void compare_with(const BenchReport& baseline, const BenchTolerance& tolerance = {});

  /// Why a build should fail: hooks that failed, what is slower than the baseline, and a p99 above
  /// `budget`, for a call or for a session timing's chain.
  [[nodiscard]] std::vector<std::string> problems(std::optional<Duration> budget = {}) const;

  /// The tables that the command prints. A table's first line is its heading.
  struct Table {
    std::string title;
    std::vector<std::vector<std::string>> lines;
  };
  [[nodiscard]] std::vector<Table> tables() const;

  /// All but the single times. `from_json` reads back what a comparison needs, and throws
  /// `std::invalid_argument` for anything else.
  [[nodiscard]] std::string to_json() const;
  static BenchReport from_json(const json::value& saved);
  /// One line for each hook, with its chain and the total.
  [[nodiscard]] std::string to_json_lines() const;
  /// A page that loads nothing else.
  [[nodiscard]] std::string to_html(std::optional<Duration> budget = {}) const;
  /// In the Trace Event Format, which Perfetto opens. It has each row's first 10,000 times.
  [[nodiscard]] std::string to_trace() const;
};

}  // namespace tenter
