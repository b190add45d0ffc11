#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "records/record.hpp"
#include "tracing/content.hpp"
#include "tracing/otlp.hpp"

namespace tenter {

/// Where one session's spans belong, and where they go.
///
/// A span is exported when it ends, by whichever process gets there. So the journal has a run's
/// span, and a call's id is derived from that.
class SessionTrace {
 public:
  SessionTrace(const Tracer& tracer, const HookManager& hooks, bool is_child);

  /// For each run, since its tracer and hooks can be others.
  void use(const Tracer& tracer, const HookManager& hooks);

  /// Begins the span of a new run, and samples it. A child session's follows its parent's call.
  [[nodiscard]] RunSpan new_run(const TraceContext& parent) const;
  /// What comes next belongs to `span`: the calls of `first_step` and later, and all else from now.
  void enter(const RunSpan& span, int first_step);
  [[nodiscard]] bool is_sampled() const { return runs_.back().context.is_sampled(); }

  /// These are of the run that was entered last. The first gives its span only once.
  [[nodiscard]] std::optional<otlp::Span> take_run_span(std::string_view name);
  [[nodiscard]] otlp::Span request_span(std::string_view name) const;
  [[nodiscard]] otlp::Span call_span(std::string_view name, int step, std::string_view call_id,
                                     WallTime began) const;
  [[nodiscard]] TraceContext context_of(const Invocation& call) const;

  /// When the span of each open call began. `earlier` is what the journal says of that.
  void begin_call(std::size_t index, WallTime earlier);
  [[nodiscard]] WallTime call_began(std::size_t index) const;

  /// `call` may be null.
  void add_hook_span(const HookReport& report, const Invocation* call) const;

  /// `message` counts as content.
  void fail(otlp::Span& span, std::string_view type, std::string_view message) const;
  void end(otlp::Span span) const;

  [[nodiscard]] const TracerOptions& options() const;
  [[nodiscard]] const SpanContent& content() const { return content_; }

 private:
  struct TracedRun {
    SpanContext context;
    std::string parent_id;
    WallTime began;
    int first_step = 0;
  };

  static SpanContext call_context(const TracedRun& run, int step, std::string_view call_id);
  /// A hook can end, or judge a background command, during a later run.
  [[nodiscard]] SpanContext parent_of_hook(const Invocation* call, WallTime began) const;

  std::shared_ptr<SpanExporter> exporter_;
  SpanContent content_;
  /// The latest few, the oldest first.
  std::vector<TracedRun> runs_;
  bool is_child_;
  bool is_run_open_ = false;
  std::vector<WallTime> calls_began_;
};

/// `OPERATION SUBJECT`, or the first alone.
std::string span_name(std::string_view operation, std::string_view subject);

}  // namespace tenter
