#include "tracing/session_trace.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "text/digest.hpp"
#include "tracing/conventions.hpp"
#include "tracing/span_exporter.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_remembered_runs = 32;

/// As exact as the journal keeps it.
WallTime storable_now() {
  return std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
}

}  // namespace

std::string span_name(std::string_view operation, std::string_view subject) {
  return fmt::format("{}{}{}", operation, subject.empty() ? "" : " ", preview(subject));
}

SessionTrace::SessionTrace(const Tracer& tracer, const HookManager& hooks, bool is_child)
    : exporter_{tracer.exporter_}, content_{options(), hooks}, is_child_{is_child} {}

void SessionTrace::use(const Tracer& tracer, const HookManager& hooks) {
  exporter_ = tracer.exporter_;
  content_ = {options(), hooks};
}

const TracerOptions& SessionTrace::options() const {
  return exporter_->options();
}

RunSpan SessionTrace::new_run(const TraceContext& parent) const {
  const auto above = SpanContext::parse(parent);
  SpanContext own = above ? above->new_span() : SpanContext::new_trace();
  if (!above || (!options().follows_parent && !is_child_)) own.sample(options().sample_ratio);
  return {own.traceparent(), own.state, above ? above->traceparent() : "", storable_now()};
}

void SessionTrace::enter(const RunSpan& span, int first_step) {
  is_run_open_ = true;
  if (!runs_.empty() && runs_.back().context.traceparent() == span.traceparent) return;
  if (runs_.size() == max_remembered_runs) runs_.erase(runs_.begin());
  runs_.push_back({SpanContext::parse({span.traceparent, span.tracestate}).value_or(SpanContext{}),
                   SpanContext::parse({span.parent}).value_or(SpanContext{}).span_id, span.began,
                   first_step});
}

std::optional<otlp::Span> SessionTrace::take_run_span(std::string_view name) {
  if (!std::exchange(is_run_open_, false) || !is_sampled()) return std::nullopt;
  const TracedRun& run = runs_.back();
  const bool has_remote_parent = !is_child_ && !run.parent_id.empty();
  return otlp::Span{
      name, run.context, run.parent_id, run.began, otlp::Span::Kind::internal, has_remote_parent};
}

otlp::Span SessionTrace::request_span(std::string_view name) const {
  const SpanContext& run = runs_.back().context;
  return {name, run.new_span(), run.span_id, std::chrono::system_clock::now(),
          otlp::Span::Kind::client};
}

otlp::Span SessionTrace::call_span(std::string_view name, int step, std::string_view call_id,
                                   WallTime began) const {
  return {name, call_context(runs_.back(), step, call_id), runs_.back().context.span_id, began};
}

TraceContext SessionTrace::context_of(const Invocation& call) const {
  const SpanContext context = call_context(runs_.back(), call.step(), call.call_id());
  return {context.traceparent(), context.state};
}

SpanContext SessionTrace::call_context(const TracedRun& run, int step, std::string_view call_id) {
  SpanContext context = run.context;
  context.span_id = sha256({run.context.span_id, std::to_string(step), " ", call_id})
                        .substr(0, run.context.span_id.size());
  return context;
}

void SessionTrace::begin_call(std::size_t index, WallTime earlier) {
  if (index >= calls_began_.size()) calls_began_.resize(index + 1);
  calls_began_[index] = earlier >= runs_.back().began ? earlier : storable_now();
}

WallTime SessionTrace::call_began(std::size_t index) const {
  return index < calls_began_.size() ? calls_began_[index] : WallTime{};
}

SpanContext SessionTrace::parent_of_hook(const Invocation* call, WallTime began) const {
  const bool is_for_call = call && !call->call_id().empty();
  for (const TracedRun& run : runs_ | std::views::reverse) {
    if (!is_for_call && run.began <= began) return run.context;
    if (is_for_call && run.first_step <= call->step())
      return call_context(run, call->step(), call->call_id());
  }
  return runs_.back().context;
}

void SessionTrace::add_hook_span(const HookReport& report, const Invocation* call) const {
  if (report.detached) return;  // It is reported again when it ends.
  const WallTime began = std::chrono::system_clock::now() - report.duration;
  const SpanContext parent = parent_of_hook(call, began);
  if (!parent.is_sampled()) return;
  otlp::Span span{span_name(convention::hook, report.name), parent.new_span(), parent.span_id,
                  began};
  span.set({{convention::hook_name, preview(report.name)},
            {convention::hook_timing, to_string(report.timing)},
            {convention::hook_verdict, report.verdict},
            {convention::hook_notice, content_.text(report.notice)},
            {convention::hook_reason, content_.text(report.reason)}});
  if (report.shadow) span.set({{convention::hook_shadow, true}});
  if (!report.error.empty()) fail(span, report.timed_out ? "timeout" : "hook_error", report.error);
  end(std::move(span));
}

void SessionTrace::fail(otlp::Span& span, std::string_view type, std::string_view message) const {
  span.set({{convention::error_type, type}});
  span.fail(content_.text(message));
}

void SessionTrace::end(otlp::Span span) const {
  exporter_->submit(std::move(span).end());
}

}  // namespace tenter
