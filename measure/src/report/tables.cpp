#include <array>

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "report/wording.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;
using Kind = BenchRow::Kind;
using Table = BenchReport::Table;
using Line = std::vector<std::string>;

std::string name_of(const BenchRow& hook) {
  std::string name = printable_line(preview(hook.name, 60));
  if (hook.async) name += " (async)";
  if (hook.shadow) name += " (shadow)";
  return name;
}

/// The first two cells of its line.
Line start_of(const BenchRow& row) {
  if (row.kind == Kind::total) return {"a call", "all hooks"};
  return {std::string{to_string(row.timing)}, row.kind == Kind::hook ? name_of(row) : "the chain"};
}

std::string cell_for(std::optional<Duration> time) {
  return time ? bench_time_text(*time) : "-";
}

std::string interval_of(const BenchSummary::Estimate& estimate) {
  return fmt::format("{} ({} to {})", bench_time_text(estimate.value),
                     bench_time_text(estimate.low),
                     estimate.high ? bench_time_text(*estimate.high) : "?");
}

Table times_of(const BenchReport& report) {
  Table table{
      fmt::format("Times, for {} {}", printable_line(report.samples), load_text(report.load)),
      {{"timing", "hook", "calls", "failed", "first", "p50", "p99", "longest", "mean", "share"}}};
  for (const BenchRow& row : report.rows) {
    if (row.kind != Kind::hook) continue;
    Line& line = table.lines.emplace_back(start_of(row));
    line.insert(line.end(), {std::to_string(row.times.size()), std::to_string(row.failures),
                             cell_for(row.first)});
    if (const auto& all = row.summary) {
      line.insert(line.end(), {bench_time_text(all->p50.value), bench_time_text(all->p99.value),
                               bench_time_text(all->max), bench_time_text(all->mean.value),
                               fmt::format("{:.1f}%", 100 * row.share)});
    }
    line.resize(table.lines.front().size(), "-");
  }
  return table;
}

Table costs_of(const BenchReport& report) {
  Table table{"Where the time goes, for each hook alone",
              {{"timing", "hook", "mean", "waiting", "CPU", "child CPU", "blocks the loop"}}};
  for (const BenchRow& row : report.rows) {
    if (!row.alone) continue;
    const BenchCosts& costs = *row.alone;
    Line& line = table.lines.emplace_back(start_of(row));
    for (const Duration time :
         {costs.time, costs.waiting(), costs.cpu, costs.child_cpu, costs.blocking})
      line.push_back(bench_time_text(time));
  }
  return table;
}

Table chains_of(const BenchReport& report) {
  Table table{"Chains, with 95% confidence intervals",
              {{"timing", "calls", "p50", "p99", "own cost"}}};
  for (const BenchRow& row : report.rows) {
    if (row.kind == Kind::hook || !row.summary) continue;
    table.lines.push_back({start_of(row).front(), std::to_string(row.times.size()),
                           interval_of(row.summary->p50), interval_of(row.summary->p99),
                           cell_for(row.own_cost)});
  }
  return table;
}

Table comparisons_of(const BenchReport& report) {
  Table table{"Against the baseline",
              {{"timing", "hook", "p50 then", "p50 now", "mean then", "mean now", "verdict"}}};
  bool has_any = false;
  for (const BenchRow& row : report.rows) {
    if (!row.summary || (row.kind == Kind::chain && !is_whole(row))) continue;
    Line& line = table.lines.emplace_back(start_of(row));
    line.insert(line.end(), {"-", bench_time_text(row.summary->p50.value), "-",
                             bench_time_text(row.summary->mean.value), "new"});
    if (!row.comparison) continue;
    has_any = true;
    line[2] = bench_time_text(row.comparison->baseline_p50);
    line[4] = bench_time_text(row.comparison->baseline_mean);
    line[6] = to_string(row.comparison->result);
  }
  return has_any ? table : Table{};
}

void advise_on_hook(const BenchRow& hook, std::vector<std::string>& advice) {
  const auto add = [&](const std::string& text) { advice.push_back(label_of(hook) + ' ' + text); };
  if (!hook.summary && hook.failures == 0) {
    add("was not timed, since nothing reached it. Use samples or a session that it matches.");
  }
  if (hook.dropped > 0) add(fmt::format("fell behind, and missed {} calls.", hook.dropped));
  if (hook.alone && hook.alone->median_blocking >= 1ms) {
    add(fmt::format(
        "blocks the loop for {} a call, so one loop can serve at most {:.0f} of its "
        "calls a second. Move that work into off_loop.",
        bench_time_text(hook.alone->median_blocking), 1.0 * 1s / hook.alone->median_blocking));
  }
}

}  // namespace

std::string bench_time_text(Duration time) {
  if (time == Duration::zero()) return "0";
  if (time < 1us) return fmt::format("{} ns", time / 1ns);
  double number = 1.0 * time / 1us;
  std::string_view unit = "µs";
  for (const std::string_view larger : {"ms", "s"}) {
    if (number < 999.5) break;
    number /= 1000;
    unit = larger;
  }
  const int decimals = (number < 9.995 ? 1 : 0) + (number < 99.95 ? 1 : 0);
  return fmt::format("{:.{}f} {}", number, decimals, unit);
}

std::string load_text(const BenchLoad& load) {
  if (load.rate > 0) return fmt::format("at {} a second", load.rate);
  return load.concurrency == 1 ? "one at a time" : fmt::format("{} at a time", load.concurrency);
}

std::string label_of(const BenchRow& row) {
  if (row.kind == Kind::total) return "a call's hooks";
  if (row.kind == Kind::chain) return fmt::format("the {} chain", to_string(row.timing));
  return fmt::format("{} ({})", name_of(row), to_string(row.timing));
}

std::string_view to_string(BenchComparison::Result result) {
  static constexpr auto names =
      std::to_array<std::string_view>({"same", "slower", "faster", "unclear"});
  return names.at(static_cast<std::size_t>(result));
}

std::vector<std::string> advice_on(const BenchReport& report) {
  std::vector<std::string> advice;
  for (const BenchRow& row : report.rows) {
    if (row.kind == Kind::hook) advise_on_hook(row, advice);
    if (!row.achieved_rate) continue;
    advice.push_back(fmt::format(
        "The rate of {} a second could not be held: {} managed {:.1f}. Times count from when a "
        "call was due, so they grow with the length of the run.",
        report.load.rate, label_of(row), *row.achieved_rate));
  }
  if (report.slowdown >= 1.5) {
    advice.push_back(
        fmt::format("Other programs kept this machine busy, so that a computation took "
                    "{:.1f} times as long. That counts as waiting.",
                    report.slowdown));
  }
  return advice;
}

std::vector<Table> BenchReport::tables() const {
  std::vector all{times_of(*this), costs_of(*this), chains_of(*this), comparisons_of(*this)};
  std::erase_if(all, [](const Table& table) { return table.lines.size() < 2; });
  return all;
}

std::vector<std::string> BenchReport::problems(std::optional<Duration> budget) const {
  std::vector<std::string> found;
  for (const BenchRow& row : rows) {
    if (row.failures > 0) {
      found.push_back(fmt::format("{} failed {} time{}: {}", label_of(row), row.failures,
                                  row.failures == 1 ? "" : "s", printable_line(row.error)));
    }
    if (row.comparison && !row.summary) {
      found.push_back(label_of(row) +
                      " is in the baseline, and this run did not time it; use the same settings, "
                      "or save a new baseline");
    }
    if (!row.summary || (row.kind == Kind::chain && !is_whole(row))) continue;
    if (row.comparison && row.comparison->result == BenchComparison::Result::slower) {
      found.push_back(fmt::format("regression: the mean of {} went from {} to {}", label_of(row),
                                  bench_time_text(row.comparison->baseline_mean),
                                  bench_time_text(row.summary->mean.value)));
    }
    if (budget && is_whole(row) && row.summary->p99.value > *budget) {
      found.push_back(fmt::format("the p99 of {} is {}, which is over the budget of {}",
                                  label_of(row), bench_time_text(row.summary->p99.value),
                                  bench_time_text(*budget)));
    }
  }
  return found;
}

}  // namespace tenter
