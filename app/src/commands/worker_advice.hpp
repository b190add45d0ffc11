#pragma once

#include <tenter/measure/bench_report.hpp>

#include "policy/policy.hpp"

namespace tenter::app {

/// What each command hook would save as a worker. That is at least the start of its interpreter,
/// which this times with an empty program.
Task<std::vector<std::string>> worker_advice(const BenchReport& report, const Policy& policy,
                                             std::filesystem::path workspace);

}  // namespace tenter::app
