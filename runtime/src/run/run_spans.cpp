#include "run/run_spans.hpp"

#include <array>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "core/tool_definition.hpp"
#include "retry/api_error.hpp"
#include "text/exception_text.hpp"
#include "tracing/conventions.hpp"
#include "tracing/session_trace.hpp"

namespace tenter {
namespace {

constexpr int max_attempt_events = 32;

/// Null unless the run's spans are exported.
SessionTrace* sampled_trace(const RunContext& run) {
  SessionTrace* trace = run.session.resources()->trace.get();
  return trace && trace->is_sampled() ? trace : nullptr;
}

/// Null without a tracer. Enter a run before anything else uses it.
SessionTrace* prepare_trace(const RunContext& run) {
  std::shared_ptr<SessionTrace>& trace = run.session.resources()->trace;
  if (!run.options.tracer) {
    trace.reset();
  } else if (trace) {
    trace->use(*run.options.tracer, run.hooks);
  } else {
    trace = std::make_shared<SessionTrace>(*run.options.tracer, run.hooks, run.session.is_child());
  }
  return trace.get();
}

RunSpan new_run_span(const RunContext& run, const SessionTrace& trace) {
  const Session& session = run.session;
  if (session.trace_parent) return trace.new_run(*session.trace_parent);
  return trace.new_run(session.control ? TraceContext{} : trace.options().parent);
}

const std::string& agent_name(const RunContext& run) {
  return agent_of(run.session.resources().get());
}

void describe(otlp::Span& span, std::string_view operation, const RunContext& run) {
  span.set({{convention::operation, operation},
            {convention::conversation, run.session.id()},
            {convention::agent, agent_name(run)}});
}

void set_usage(otlp::Span& span, const Usage& usage) {
  span.set({{convention::input_tokens, usage.input_tokens},
            {convention::output_tokens, usage.output_tokens}});
  if (usage.cached_tokens > 0) span.set({{convention::cache_read_tokens, usage.cached_tokens}});
  if (usage.cache_write_tokens > 0)
    span.set({{convention::cache_write_tokens, usage.cache_write_tokens}});
  if (usage.cost) span.set({{convention::cost, to_dollars(*usage.cost)}});
}

void end_run(const RunContext& run, SessionTrace& trace, const RunResult& result) {
  auto span = trace.take_run_span(span_name(convention::invoke_agent, agent_name(run)));
  if (!span) return;
  describe(*span, convention::invoke_agent, run);
  span->set({{convention::run_status, to_string(result.status)},
             {convention::run_reason, to_string(result.reason)},
             {convention::run_steps, result.steps},
             {convention::tenant, run.session.resources()->tenant}});
  if (result.message_id != 0) span->set({{convention::message_id, result.message_id}});
  if (result.usage != Usage{}) set_usage(*span, result.usage);
  if (result.status == RunStatus::failed || result.status == RunStatus::limit)
    trace.fail(*span, to_string(result.reason), result.error);
  trace.end(std::move(*span));
}

otlp::Span call_span(const RunContext& run, const SessionTrace& trace, std::string_view requested,
                     const std::string& id, WallTime began) {
  // A name that no tool has is the model's own text.
  const Tool* tool = run.tools.find(requested);
  const std::string_view name = tool ? requested : "unknown";
  const bool is_clients = tool && detail::ToolDefinition::of(*tool).is_clients;
  otlp::Span span =
      trace.call_span(span_name(convention::execute_tool, name), run.state.step, id, began);
  describe(span, convention::execute_tool, run);
  span.set({{convention::tool, name},
            {convention::tool_type, is_clients ? "function" : "extension"},
            {convention::call_id, preview(id)},
            {convention::step, run.state.step}});
  return span;
}

/// No record ends a run that a new prompt has overtaken, so its spans end here.
void end_overtaken_run(const RunContext& run, SessionTrace& trace) {
  const SessionState& state = run.state;
  trace.enter(*state.run.span, 0);
  for (std::size_t index = 0; trace.is_sampled() && index < state.open_calls.size(); ++index) {
    const WallTime began = state.open_calls[index].began;
    if (began < state.run.span->began) continue;
    const ToolCall& request = state.requested_call(index);
    otlp::Span span = call_span(run, trace, request.name, run.id_of(request), began);
    span.set({{convention::outcome, to_string(Outcome::cancelled)}});
    trace.end(std::move(span));
  }
  end_run(run, trace,
          {.status = RunStatus::cancelled,
           .steps = state.run.budget.steps,
           .usage = state.run.budget.usage,
           .reason = EndReason::cancelled});
}

std::string_view finish_reason(StopReason stop) {
  switch (stop) {
    case StopReason::end:
      return "stop";
    case StopReason::tool_calls:
      return "tool_call";
    case StopReason::length:
      return "length";
    case StopReason::filtered:
      return "content_filter";
    case StopReason::refusal:
      return "refusal";
    case StopReason::paused:
      break;
  }
  return "paused";
}

std::string type_of(const ModelError& error) {
  if (error.kind == ModelError::Kind::context_overflow) return "context_overflow";
  const auto* refusal = dynamic_cast<const ServerError*>(&error);
  if (refusal && refusal->status != 0) return std::to_string(refusal->status);
  return error.kind == ModelError::Kind::transient ? "transient" : "permanent";
}

/// One request's span. It stands between the retries and the model, to see each attempt.
class TracedRequest final : public Conversation {
 public:
  TracedRequest(const RunContext& run, const ModelRequest& request, const ModelInfo& model)
      : run_{run},
        trace_{*run.session.resources()->trace},
        conversation_{request.conversation},
        span_{trace_.request_span(span_name(convention::chat, model.name))} {
    describe(span_, convention::chat, run);
    span_.set({{convention::provider, model.provider.empty() ? "unknown" : model.provider},
               {convention::model, model.name},
               {convention::step, run.state.step + 1},
               {convention::system_instructions, content().instructions(request.instructions)},
               {convention::input_messages, content().input(request.history)}});
    if (request.is_summary) span_.set({{convention::is_summary, true}});
    if (model.host.empty()) return;
    span_.set({{convention::server_address, model.host},
               {convention::server_port, model.port},
               {convention::streams, true}});
  }

  Task<Reply> reply_to(History history, ReplyListener& listener) override {
    ++attempts_;
    try {
      co_return co_await conversation_.reply_to(history, listener);
    } catch (const ModelError& error) {
      error_type_ = type_of(error);
      if (attempts_ > max_attempt_events) throw;
      span_.add_event(convention::attempt_failed,
                      {{convention::error_type, error_type_},
                       {convention::error_message, content().text(error.what())}});
      throw;
    }
  }

  void end_with(const Reply& reply) {
    const std::array reasons{finish_reason(reply.stop)};
    span_.set({{convention::finish_reasons, reasons},
               {convention::output_messages, content().output(reply.message, reasons.front())}});
    if (std::optional<Usage> usage = reply.usage) {
      if (run_.price) usage->cost = run_.price->cost_of(*usage);
      set_usage(span_, *usage);
    }
    end();
  }

  /// For the exception that is being handled.
  void end_with_failure(bool was_cancelled) {
    if (was_cancelled) error_type_ = "cancelled";
    trace_.fail(span_, error_type_, current_exception_text());
    end();
  }

 private:
  [[nodiscard]] const SpanContent& content() const { return trace_.content(); }

  void end() {
    if (attempts_ > 1) span_.set({{convention::retries, attempts_ - 1}});
    trace_.end(std::move(span_));
  }

  const RunContext& run_;
  const SessionTrace& trace_;
  Conversation& conversation_;
  otlp::Span span_;
  int attempts_ = 0;
  std::string error_type_ = "_OTHER";
};

Task<Reply> traced_reply(const RunContext& run, ModelRequest request, RetryListener& listener) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  TracedRequest traced{run, request, request.model.info()};
  Reply reply;
  try {
    reply = co_await interruptible(
        reply_with_retries(traced, request.history, listener, run.limits.max_retries));
  } catch (...) {
    traced.end_with_failure(is_cancelled(caller));
    throw;
  }
  traced.end_with(reply);
  co_return reply;
}

/// A rule may quote a command or a path, and an approver's name is a person's.
std::string decided_by(const CallResult& result, const SpanContent& content) {
  const bool is_configuration = result.decider == Decider::hook || result.decider == Decider::mode;
  return is_configuration ? preview(result.decided_by) : content.text(result.decided_by);
}

}  // namespace

void record_run_start(const RunContext& run, bool restarts) {
  record::RunStarted started{restarts};
  if (run.options.policy_stamp && !run.parent) started.policy = *run.options.policy_stamp;
  if (SessionTrace* trace = prepare_trace(run)) {
    const SessionState& state = run.state;
    if (state.run.span && started.restarts) end_overtaken_run(run, *trace);
    if (state.run.span && !started.restarts) {
      trace->enter(*state.run.span, 0);
    } else {
      trace->enter(started.span.emplace(new_run_span(run, *trace)),
                   state.step + (state.open_calls.empty() ? 1 : 0));
    }
  }
  run.session.add(std::move(started));
}

void end_run_span(const RunContext& run, const RunResult& result) {
  SessionTrace* trace = sampled_trace(run);
  if (!trace || result.status == RunStatus::waiting) return;
  // A host goes on with such a run once its database is back.
  if (run.session.control && !run.session.failure().empty()) return;
  end_run(run, *trace, result);
}

void begin_compaction_span(const RunContext& run) {
  if (SessionTrace* trace = prepare_trace(run))
    trace->enter(new_run_span(run, *trace), run.state.step + 1);
}

void end_compaction_span(const RunContext& run, bool has_failed) {
  SessionTrace* trace = sampled_trace(run);
  auto span = trace ? trace->take_run_span(convention::compact) : std::nullopt;
  if (!span) return;
  span->set({{convention::conversation, run.session.id()}});
  if (has_failed) trace->fail(*span, "_OTHER", {});
  trace->end(std::move(*span));
}

Task<Reply> request_reply(const RunContext& run, ModelRequest request, RetryListener& listener) {
  if (sampled_trace(run)) return traced_reply(run, request, listener);
  return interruptible(
      reply_with_retries(request.conversation, request.history, listener, run.limits.max_retries));
}

void begin_call_span(const RunContext& run, std::size_t index) {
  if (SessionTrace* trace = sampled_trace(run))
    trace->begin_call(index, run.state.open_calls[index].began);
}

WallTime call_span_began(const RunContext& run, std::size_t index) {
  const SessionTrace* trace = sampled_trace(run);
  return trace ? trace->call_began(index) : WallTime{};
}

void end_call_span(const RunContext& run, std::size_t index, const Invocation& call,
                   const CallResult& result) {
  const SessionTrace* trace = sampled_trace(run);
  if (!trace || (run.session.control && !run.session.failure().empty())) return;
  const SpanContent& content = trace->content();
  otlp::Span span = call_span(run, *trace, call.tool(), call.call_id(), trace->call_began(index));
  span.set({{convention::outcome, to_string(result.outcome)},
            {convention::decider, to_string(result.decider)},
            {convention::decided_by, decided_by(result, content)},
            {convention::arguments, content.arguments(call)},
            {convention::result, content.text(result.text)}});
  if (result.ran)
    span.set({{convention::tool_seconds, std::chrono::duration<double>{result.duration}.count()}});
  if (result.details.exit_code) span.set({{convention::exit_code, *result.details.exit_code}});
  if (result.outcome == Outcome::error) trace->fail(span, "tool_error", {});
  if (result.outcome == Outcome::unknown) trace->fail(span, "interrupted", {});
  trace->end(std::move(span));
}

void nest_under_call(Session& child, const RunContext& parent, const Invocation& call) {
  if (const auto& trace = parent.session.resources()->trace)
    child.trace_parent = std::make_unique<const TraceContext>(trace->context_of(call));
}

}  // namespace tenter
