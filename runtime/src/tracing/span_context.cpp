#include "tracing/span_context.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/random.hpp>
#include <tenter/io/strings.hpp>

namespace tenter {
namespace {

constexpr std::size_t max_state_bytes = 512;
/// Those at the end of a trace's id.
constexpr int random_bits = 56;

bool is_zero(std::string_view id) {
  return id.find_first_not_of('0') == std::string_view::npos;
}

/// Every hook has a span, so this makes no system call.
std::string random_half() {
  thread_local std::mt19937_64 random = [] {
    const std::string entropy = random_id(32);
    std::seed_seq seed(entropy.begin(), entropy.end());
    return std::mt19937_64{seed};
  }();
  return fmt::format("{:016x}", std::max<std::uint64_t>(random(), 1));
}

std::string usable_state(std::string_view state) {
  if (state.size() > max_state_bytes) {
    const std::size_t comma = state.rfind(',', max_state_bytes);
    state = state.substr(0, comma == std::string_view::npos ? 0 : comma);
  }
  const auto is_allowed = [](char c) { return (c >= ' ' && c <= '~') || c == '\t'; };
  return std::ranges::all_of(state, is_allowed) ? std::string{state} : "";
}

}  // namespace

std::optional<SpanContext> SpanContext::parse(const TraceContext& headers) {
  if (headers.traceparent.empty()) return std::nullopt;
  static const RE2 form{"([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})(-.*)?"};
  SpanContext context;
  std::string version;
  std::string later_fields;
  if (!RE2::FullMatch(trimmed(headers.traceparent), form, &version, &context.trace_id,
                      &context.span_id, RE2::Hex(&context.flags), &later_fields) ||
      version == "ff" || (version == "00" && !later_fields.empty()) || is_zero(context.trace_id) ||
      is_zero(context.span_id))
    return std::nullopt;
  context.flags &= sampled_flag | random_flag;
  context.state = usable_state(trimmed(headers.tracestate));
  return context;
}

SpanContext SpanContext::new_trace() {
  return {random_half() + random_half(), random_half(), random_flag};
}

SpanContext SpanContext::new_span() const {
  return {trace_id, random_half(), flags, state};
}

std::string SpanContext::traceparent() const {
  return fmt::format("00-{}-{}-{:02x}", trace_id, span_id, flags);
}

void SpanContext::sample(double ratio) {
  const auto drawn = std::stoull(trace_id.substr(trace_id.size() - random_bits / 4), nullptr, 16);
  const auto threshold = static_cast<std::uint64_t>(std::ldexp(1 - ratio, random_bits));
  flags = drawn >= threshold ? flags | sampled_flag : flags & ~sampled_flag;
}

}  // namespace tenter
