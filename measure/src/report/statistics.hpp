#pragma once

#include <span>

#include <tenter/measure/bench_report.hpp>

namespace tenter {

/// With fewer, all of one run's times could lie above all of another's by chance.
inline constexpr std::size_t min_times_to_compare = 5;

/// Zero if there are none.
Duration median_of(std::vector<Duration> times);
std::vector<Duration> durations_in(std::span<const BenchTime> times);

/// `times` are in the order of their calls, and not empty.
BenchSummary summarise(std::span<const Duration> times);

/// The rate at which calls ended, if that fell clearly short of the `rate` at which they were due.
std::optional<double> rate_achieved(std::span<const Duration> times, double rate);

}  // namespace tenter
