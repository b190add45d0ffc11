#include <algorithm>
#include <cmath>

#include <tenter/llm/price.hpp>

namespace tenter {
namespace {

constexpr double units_per_dollar = 1e9;
constexpr double max_dollars = 1e9;

}  // namespace

std::int64_t Price::cost_of(const Usage& usage) const {
  const auto charge = [](std::int64_t tokens, double rate) {
    return static_cast<double>(std::max<std::int64_t>(tokens, 0)) * rate / 1e6;
  };
  return from_dollars(
      charge(usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens, input) +
      charge(usage.cached_tokens, cached_input.value_or(input)) +
      charge(usage.cache_write_tokens, cache_write.value_or(input)) +
      charge(usage.output_tokens, output));
}

double to_dollars(std::int64_t cost) {
  return static_cast<double>(cost) / units_per_dollar;
}

std::int64_t from_dollars(double dollars) {
  return std::llround(std::min(dollars, max_dollars) * units_per_dollar);
}

}  // namespace tenter
