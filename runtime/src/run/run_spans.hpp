#pragma once

#include "retry/retry.hpp"
#include "run/run_context.hpp"

// The spans of a run, of its requests to the model, and of its calls. In a run without a tracer,
// each of these only tests a pointer, but every run needs `record_run_start` and `request_reply`.
namespace tenter {

/// Adds the record that starts a run or goes on with one, and begins or takes up its span.
void record_run_start(const RunContext& run, bool restarts);
/// The span of a run that waits stays open.
void end_run_span(const RunContext& run, const RunResult& result);

/// A compaction that the user asks for is no run, and has a span like one.
void begin_compaction_span(const RunContext& run);
void end_compaction_span(const RunContext& run, bool has_failed);

/// A request to a model. `instructions` are its system prompt.
struct ModelRequest {
  const Model& model;
  Conversation& conversation;
  History history;
  std::string_view instructions;
  bool is_summary = false;
};

/// `reply_with_retries`, interruptible and in a span.
Task<Reply> request_reply(const RunContext& run, ModelRequest request, RetryListener& listener);

void begin_call_span(const RunContext& run, std::size_t index);
/// For `record::Asked::began`.
WallTime call_span_began(const RunContext& run, std::size_t index);
void end_call_span(const RunContext& run, std::size_t index, const Invocation& call,
                   const CallResult& result);
/// The child's run is to have its span under that of `call`.
void nest_under_call(Session& child, const RunContext& parent, const Invocation& call);

}  // namespace tenter
