#include "report/statistics.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "report/wording.hpp"

namespace tenter {
namespace {

using Estimate = BenchSummary::Estimate;
using Result = BenchComparison::Result;
using Blocks = std::vector<std::span<const Duration>>;

constexpr std::size_t max_blocks = 10;
/// What each program that competes for a core may add to a hook that wakes up.
constexpr Duration wait_for_core = std::chrono::microseconds{500};
/// A hook's process can wait out another program's turn on the core, and so can its answer.
constexpr Duration two_turns = std::chrono::milliseconds{8};

Duration scaled(Duration time, double factor) {
  return std::chrono::round<Duration>(time * factor);
}

Duration mean_of(std::span<const Duration> times) {
  return std::reduce(times.begin(), times.end()) / std::ssize(times);
}

Blocks blocks_of(std::span<const Duration> times) {
  const std::size_t count = std::min(max_blocks, times.size());
  Blocks blocks;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t first = i * times.size() / count;
    blocks.push_back(times.subspan(first, ((i + 1) * times.size() / count) - first));
  }
  return blocks;
}

/// Half of the 95% interval for the mean of a figure, from its value in each of two or more blocks.
template <class Figure>
double margin_of(const Blocks& blocks, Figure figure_of) {
  static constexpr std::array<double, max_blocks - 1> students_t{12.706, 4.303, 3.182, 2.776, 2.571,
                                                                 2.447,  2.365, 2.306, 2.262};
  std::vector<double> figures;
  std::ranges::transform(blocks, std::back_inserter(figures), figure_of);
  const auto count = static_cast<double>(figures.size());
  const double mean = std::reduce(figures.begin(), figures.end()) / count;
  double squares = 0;
  for (const double figure : figures) squares += (figure - mean) * (figure - mean);
  return students_t.at(figures.size() - 2) * std::sqrt(squares / (count - 1) / count);
}

Estimate estimate_mean(std::span<const Duration> times, const Blocks& blocks) {
  const Duration mean = mean_of(times);
  if (blocks.size() < 2) return {mean};
  const Duration margin{std::llround(
      margin_of(blocks, [](auto block) { return static_cast<double>(mean_of(block).count()); }))};
  return {mean, std::max(mean - margin, Duration{}), mean + margin};
}

/// By nearest rank. `sorted` is not empty.
Duration quantile_of(std::span<const Duration> sorted, double fraction) {
  // Less a little, since 0.07 * 100 is not quite 7.
  const double rank = std::ceil((fraction * static_cast<double>(sorted.size())) - 1e-9);
  return sorted[std::clamp<std::size_t>(static_cast<std::size_t>(rank), 1, sorted.size()) - 1];
}

/// Woodruff's interval: that for the fraction of calls below the quantile, read back as times.
Estimate estimate_quantile(std::span<const Duration> sorted, const Blocks& blocks,
                           double fraction) {
  const Duration value = quantile_of(sorted, fraction);
  if (blocks.size() < 2) return {value};
  const auto count = static_cast<double>(sorted.size());
  const double if_independent = 1.96 * std::sqrt(fraction * (1 - fraction) / count);
  const double by_blocks = margin_of(blocks, [&](auto block) {
    const auto below = std::ranges::count_if(block, [&](Duration time) { return time <= value; });
    return static_cast<double>(below) / static_cast<double>(block.size());
  });
  const double margin = std::max(if_independent, by_blocks) + (0.5 / count);
  Estimate estimate{value};
  if (fraction > margin) estimate.low = quantile_of(sorted, fraction - margin);
  if (fraction + margin < 1) estimate.high = quantile_of(sorted, fraction + margin);
  return estimate;
}

/// What a busy machine could make of a time.
struct Allowance {
  double factor = 1;
  Duration wait{};
};

/// Whether nearly all blocks of `slow` lie well above nearly all of `fast`.
bool lies_above(std::vector<Duration> slow, std::vector<Duration> fast, const Allowance& allowance,
                const BenchTolerance& tolerance) {
  std::ranges::sort(slow);
  std::ranges::sort(fast);
  const auto outliers = [](const auto& blocks) { return blocks.size() >= 9 ? 1U : 0U; };
  const Duration low = slow[outliers(slow)];
  const Duration high =
      scaled(fast[fast.size() - 1 - outliers(fast)], allowance.factor) + allowance.wait;
  return low > scaled(high, tolerance.ratio) && low > high + tolerance.difference;
}

/// Medians are the steadier, and means also show a cost that only some kinds of call have.
bool is_slower(const BenchSummary& slow, const BenchSummary& fast, const Allowance& allowance,
               const BenchTolerance& tolerance) {
  return lies_above(slow.block_medians, fast.block_medians, allowance, tolerance) ||
         lies_above(slow.block_means, fast.block_means, allowance, tolerance);
}

/// The fraction of a row's time that goes to computing, which is what a busy machine stretches.
double computing_part(const BenchRow& row, const BenchReport& report) {
  Duration computing{};
  Duration all{};
  for (const BenchRow& hook : report.rows) {
    if (!hook.alone || !is_part_of(hook, row)) continue;
    computing += scaled(hook.alone->cpu + hook.alone->child_cpu, report.slowdown);
    all += hook.alone->time;
  }
  return computing < all ? 1.0 * computing / all : 1;
}

struct Side {
  const BenchRow& row;
  const BenchReport& report;

  [[nodiscard]] Duration cpu() const {
    Duration sum{};
    for (const BenchRow& hook : report.rows) {
      if (hook.alone && is_part_of(hook, row)) sum += hook.alone->cpu + hook.alone->child_cpu;
    }
    return sum;
  }

  /// How long its hooks' processes could have waited for a core, on the other side's machine.
  [[nodiscard]] Duration turns_under(const Side& other) const {
    // Shared caches and cores alone can double the CPU time of the same work.
    if (other.cpu() > 2 * cpu()) return {};
    const auto processes = std::ranges::count_if(report.rows, [&](const BenchRow& hook) {
      return hook.alone && hook.alone->child_cpu > Duration{} && is_part_of(hook, row);
    });
    // From a slowdown of 1.5, other programs hold the cores most of the time.
    return scaled(processes * two_turns, std::min(1.0, 2 * (other.report.slowdown - 1)));
  }

  /// For its times under the load that the other side's machine had.
  [[nodiscard]] Allowance allowance_under(const Side& other) const {
    const double slowdown = other.report.slowdown;
    // Load comes and goes, so the figure of a busy machine may be half of the truth.
    const double busier = std::max(1.0, slowdown / report.slowdown) * (2 - (1 / slowdown));
    return {1 + (computing_part(row, report) * (busier - 1)),
            scaled(wait_for_core, slowdown - 1) + turns_under(other)};
  }
};

Result result_of(const Side& now, const Side& then, const BenchTolerance& tolerance) {
  const BenchSummary& after = now.row.summary.value();
  const BenchSummary& before = then.row.summary.value();
  if (std::min(after.block_means.size(), before.block_means.size()) < min_times_to_compare)
    return Result::unclear;
  if (is_slower(after, before, then.allowance_under(now), tolerance)) return Result::slower;
  if (is_slower(before, after, now.allowance_under(then), tolerance)) return Result::faster;
  const bool differs =
      is_slower(after, before, {}, tolerance) || is_slower(before, after, {}, tolerance);
  return differs ? Result::unclear : Result::same;
}

/// Under load a queue moves: if one hook gets faster, more calls wait for the next. So a hook has
/// changed only if its chains have too.
void confirm_hooks(std::vector<BenchRow>& rows) {
  for (const BenchRow& whole : rows) {
    if (!is_whole(whole) || !whole.comparison) continue;
    for (BenchRow& hook : rows) {
      if (!hook.comparison || !is_part_of(hook, whole)) continue;
      Result& result = hook.comparison->result;
      if (result != Result::same && result != whole.comparison->result) result = Result::unclear;
    }
  }
}

template <class Rows>
auto* same_row_in(Rows& rows, const BenchRow& row) {
  const auto found = std::ranges::find_if(rows, [&](const BenchRow& other) {
    return std::tie(other.kind, other.timing, other.name, other.shadow) ==
           std::tie(row.kind, row.timing, row.name, row.shadow);
  });
  return found == rows.end() ? nullptr : &*found;
}

/// Gives each hook that only the baseline timed a row with a comparison and no figures.
void add_missing_hooks(std::vector<BenchRow>& rows, const BenchReport& baseline) {
  // A new hook of the same timing may be the old one under another name.
  std::map<Timing, int> new_hooks;
  for (const BenchRow& row : rows) {
    if (row.kind == BenchRow::Kind::hook && row.summary && !row.comparison) ++new_hooks[row.timing];
  }
  for (const BenchRow& old : baseline.rows) {
    if (old.kind != BenchRow::Kind::hook || !old.summary) continue;
    BenchRow* row = same_row_in(rows, old);
    if (row ? row->summary.has_value() : new_hooks[old.timing]-- > 0) continue;
    if (!row) {
      const auto chains = std::ranges::find_if(
          rows, [](const BenchRow& other) { return other.kind != BenchRow::Kind::hook; });
      row = &*rows.insert(chains, {old.kind, old.timing, old.name, old.async, old.shadow});
    }
    row->comparison = {Result::unclear, old.summary->p50.value, old.summary->mean.value};
    for (BenchRow& whole : rows) {
      if (is_part_of(*row, whole) && whole.comparison && whole.comparison->result == Result::faster)
        whole.comparison->result = Result::unclear;
    }
  }
}

}  // namespace

Duration median_of(std::vector<Duration> times) {
  std::ranges::sort(times);
  return times.empty() ? Duration{} : quantile_of(times, 0.5);
}

std::vector<Duration> durations_in(std::span<const BenchTime> times) {
  std::vector<Duration> durations(times.size());
  std::ranges::transform(times, durations.begin(), &BenchTime::time);
  return durations;
}

BenchSummary summarise(std::span<const Duration> times) {
  std::vector<Duration> sorted{times.begin(), times.end()};
  std::ranges::sort(sorted);
  const Blocks blocks = blocks_of(times);
  BenchSummary summary{estimate_quantile(sorted, blocks, 0.5),
                       estimate_quantile(sorted, blocks, 0.99), estimate_mean(times, blocks),
                       sorted.back()};
  for (const auto block : blocks) {
    summary.block_means.push_back(mean_of(block));
    summary.block_medians.push_back(median_of({block.begin(), block.end()}));
  }
  return summary;
}

std::optional<double> rate_achieved(std::span<const Duration> times, double rate) {
  const std::size_t quarter = times.size() / 4;
  if (quarter == 0 || rate <= 0) return std::nullopt;
  // A backlog makes each call later than the one before. After a mere pause, they catch up.
  const auto median_in = [](auto part) { return median_of({part.begin(), part.end()}); };
  const std::chrono::duration<double> growth =
      median_in(times.last(quarter)) - median_in(times.first(quarter));
  const auto calls_between = static_cast<double>(times.size() - quarter);
  const double achieved = calls_between / ((calls_between / rate) + std::max(growth.count(), 0.0));
  return achieved < 0.95 * rate ? std::optional{achieved} : std::nullopt;
}

void BenchReport::require_comparable(const BenchLoad& other_load,
                                     const std::string& other_samples) const {
  if (load == other_load && samples == other_samples) return;
  throw std::invalid_argument{fmt::format(
      "the baseline timed {} {}, and this run would time {} {}; use the same for both",
      preview(samples), load_text(load), preview(other_samples), load_text(other_load))};
}

void BenchReport::compare_with(const BenchReport& baseline, const BenchTolerance& tolerance) {
  baseline.require_comparable(load, samples);
  // A session timing that had no hooks cost nothing.
  const BenchRow no_hooks{.kind = BenchRow::Kind::chain,
                          .summary = summarise(std::vector<Duration>(max_blocks))};
  for (BenchRow& row : rows) {
    const BenchRow* old = same_row_in(baseline.rows, row);
    if (!old && is_whole(row)) old = &no_hooks;
    row.comparison.reset();
    if (!old || !old->summary || !row.summary) continue;
    row.comparison = {result_of({row, *this}, {*old, baseline}, tolerance), old->summary->p50.value,
                      old->summary->mean.value};
  }
  if (load != BenchLoad{}) confirm_hooks(rows);
  add_missing_hooks(rows, baseline);
}

}  // namespace tenter
