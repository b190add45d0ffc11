#pragma once

#include <tenter/measure/bench_report.hpp>

namespace tenter {

/// `one at a time`, `at 50 a second`.
std::string load_text(const BenchLoad& load);
/// `lint (before_tool)`, `the stop chain`. It is safe on a terminal.
std::string label_of(const BenchRow& row);
std::string_view to_string(BenchComparison::Result result);

/// What is sure to help, and what the figures leave out.
std::vector<std::string> advice_on(const BenchReport& report);

/// Whether the time of `hook` counts in `row`.
inline bool is_part_of(const BenchRow& hook, const BenchRow& row) {
  if (row.kind == BenchRow::Kind::hook) return &hook == &row;
  if (hook.kind != BenchRow::Kind::hook || hook.async || hook.shadow) return false;
  return row.kind == BenchRow::Kind::total ? is_for_calls(hook.timing) : hook.timing == row.timing;
}

/// Whether it is all that a call or an event waits for, which is what a load and a budget are
/// about.
inline bool is_whole(const BenchRow& row) {
  return row.kind == BenchRow::Kind::total ||
         (row.kind == BenchRow::Kind::chain && !is_for_calls(row.timing));
}

}  // namespace tenter
