#include <tenter/io/text.hpp>
#include <tenter/runtime/events.hpp>

namespace tenter {
namespace {

using namespace std::chrono_literals;

json::object to_json(const Usage& usage) {
  json::object out{{"input_tokens", usage.input_tokens}, {"output_tokens", usage.output_tokens}};
  if (usage.cached_tokens > 0) out["cached_tokens"] = usage.cached_tokens;
  if (usage.cache_write_tokens > 0) out["cache_write_tokens"] = usage.cache_write_tokens;
  return out;
}

json::array calls_of(const Message& message) {
  json::array calls;
  for (const ToolCall& call : message.calls) {
    calls.push_back({{"call_id", call.id}, {"tool", call.name}});
  }
  return calls;
}

void add_details(json::object& out, const Event& event) {
  switch (event.type) {
    case EventType::run_started:
      break;
    case EventType::text_delta:
    case EventType::reasoning_delta:
      out["text"] = event.text;
      break;
    case EventType::message:
      out["role"] = "assistant";
      out["text"] = event.message->text;
      out["calls"] = calls_of(*event.message);
      if (event.usage) out["usage"] = to_json(*event.usage);
      break;
    case EventType::tool_started:
      out["args"] = event.call->args();
      break;
    case EventType::tool_finished:
      out["args"] = event.call->args();
      out["outcome"] = to_string(event.call_result->outcome);
      out["result"] = event.call_result->text;
      out["decided_by"] = event.call_result->decided_by;
      out["duration_ms"] = event.call_result->duration / 1ms;
      break;
    case EventType::approval_requested:
      out["args"] = event.call->args();
      out["reason"] = to_utf8(std::string{event.text});
      if (!event.diff.empty()) out["diff"] = event.diff;
      break;
    case EventType::approval_resolved:
      out["decision"] = event.approval->action() == Approval::Action::allow ? "allow" : "deny";
      out["decided_by"] = event.approval->by();
      out["reason"] = to_utf8(event.approval->reason());
      break;
    case EventType::hook_failed:
      out["hook"] = event.hook->name;
      out["timing"] = to_string(event.hook->timing);
      out["error"] = event.hook->error;
      break;
    case EventType::hook_message:
      out["hook"] = event.hook->name;
      out["timing"] = to_string(event.hook->timing);
      out["text"] = to_utf8(std::string{event.hook->notice});
      break;
    case EventType::retry:
      out["attempt"] = event.attempt;
      out["delay_ms"] = event.delay / 1ms;
      out["error"] = to_utf8(std::string{event.text});
      break;
    case EventType::compacted:
      out["trigger"] = event.compaction->trigger;
      out["tokens_before"] = event.compaction->tokens_before;
      out["tokens_after"] = event.compaction->tokens_after;
      out["summary"] = event.compaction->summary;
      break;
    case EventType::run_finished:
      for (const auto& [key, value] : to_json(*event.result)) out[key] = value;
      break;
  }
}

}  // namespace

std::string_view to_string(RunStatus status) {
  switch (status) {
    case RunStatus::completed:
      return "completed";
    case RunStatus::failed:
      return "failed";
    case RunStatus::limit:
      return "limit";
    case RunStatus::cancelled:
      return "cancelled";
    case RunStatus::waiting:
      break;
  }
  return "waiting";
}

std::string_view to_string(EventType type) {
  switch (type) {
    case EventType::run_started:
      return "run_started";
    case EventType::text_delta:
      return "text_delta";
    case EventType::reasoning_delta:
      return "reasoning_delta";
    case EventType::message:
      return "message";
    case EventType::tool_started:
      return "tool_started";
    case EventType::tool_finished:
      return "tool_finished";
    case EventType::approval_requested:
      return "approval_requested";
    case EventType::approval_resolved:
      return "approval_resolved";
    case EventType::hook_failed:
      return "hook_failed";
    case EventType::hook_message:
      return "hook_message";
    case EventType::retry:
      return "retry";
    case EventType::compacted:
      return "compacted";
    case EventType::run_finished:
      break;
  }
  return "run_finished";
}

json::object to_json(const RunResult& result) {
  json::object out{{"session_id", result.session_id},
                   {"status", to_string(result.status)},
                   {"text", result.text},
                   {"steps", result.steps},
                   {"usage", to_json(result.usage)}};
  if (!result.error.empty()) out["error"] = result.error;
  return out;
}

json::object to_json(const Event& event) {
  json::object out{{"type", to_string(event.type)}, {"session_id", event.session_id}};
  if (event.step > 0) out["step"] = event.step;
  if (event.call) {
    out["call_id"] = event.call->call_id();
    out["tool"] = event.call->tool();
  }
  add_details(out, event);
  return out;
}

}  // namespace tenter
