#pragma once

#include <optional>
#include <string>

#include <tenter/runtime/tracer.hpp>

namespace tenter {

/// What identifies a span, by W3C Trace Context. The ids are in lower-case hexadecimal.
struct SpanContext {
  static constexpr unsigned sampled_flag = 1;
  /// The trace's id is random.
  static constexpr unsigned random_flag = 2;

  /// Nothing unless `traceparent` is valid. A `tracestate` that is not is left out, and one that is
  /// over 512 bytes loses its last entries.
  static std::optional<SpanContext> parse(const TraceContext& headers);
  /// For a trace's root. It is not yet sampled.
  static SpanContext new_trace();

  /// Another span of this trace, with a random id.
  [[nodiscard]] SpanContext new_span() const;
  [[nodiscard]] std::string traceparent() const;
  [[nodiscard]] bool is_sampled() const { return (flags & sampled_flag) != 0; }
  /// Decides by the trace's id, so that all who sample the same share of traces agree.
  void sample(double ratio);

  std::string trace_id;
  std::string span_id;
  unsigned flags = 0;
  std::string state;
};

}  // namespace tenter
