#pragma once

#include <cstdint>
#include <optional>

#include <tenter/llm/message.hpp>

namespace tenter {

/// In dollars for a million tokens.
struct Price {
  double input = 0;
  double output = 0;
  /// For reading from the provider's cache, and for writing to it. Absent: as `input`.
  std::optional<double> cached_input;
  std::optional<double> cache_write;

  /// As `Usage::cost`.
  [[nodiscard]] std::int64_t cost_of(const Usage& usage) const;
};

/// Between dollars and the unit of `Usage::cost`.
double to_dollars(std::int64_t cost);
std::int64_t from_dollars(double dollars);

}  // namespace tenter
