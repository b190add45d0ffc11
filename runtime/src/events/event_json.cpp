#include <array>

#include <tenter/io/text.hpp>
#include <tenter/io/time_text.hpp>
#include <tenter/runtime/events.hpp>

namespace tenter {
namespace {

using namespace std::chrono_literals;

json::array calls_of(const Message& message) {
  json::array calls;
  for (const ToolCall& call : message.calls) {
    calls.push_back({{"call_id", call.id}, {"tool", call.name}});
  }
  return calls;
}

void add_result(json::object& out, const Event& event) {
  const CallResult& result = *event.call_result;
  out["args"] = event.call->args();
  out["outcome"] = to_string(result.outcome);
  out["result"] = result.text;
  out["decided_by"] = result.decided_by;
  out["decider"] = to_string(result.decider);
  out["duration_ms"] = result.duration / 1ms;
  if (!result.images.empty()) out["images"] = to_json(result.images);
  if (result.details.exit_code) out["exit_code"] = *result.details.exit_code;
  if (event.id == 0) return;
  json::array& hooks = out["hooks"].emplace_array();
  for (const HookTrace& hook : event.hooks) hooks.emplace_back(to_json(hook));
}

void add_details(json::object& out, const Event& event) {
  switch (event.type) {
    case EventType::run_started:
      if (event.id > 0) out["prompt"] = event.text;
      if (!event.message_ids.empty()) out["message_id"] = event.message_ids.back();
      break;
    case EventType::steered:
      out["text"] = event.text;
      out["message_ids"] = json::array(event.message_ids.begin(), event.message_ids.end());
      break;
    case EventType::message_discarded:
      out["message_id"] = event.message_ids.front();
      out["hook"] = event.hook->name;
      out["reason"] = event.text;
      break;
    case EventType::undone:
      out["text"] = to_utf8(std::string{event.text});
      break;
    case EventType::forked:
      out["forked_from"] = event.text;
      break;
    case EventType::text_delta:
    case EventType::reasoning_delta:
    case EventType::tool_output:
    case EventType::reply_so_far:
      out["text"] = event.text;
      break;
    case EventType::message:
    case EventType::subagent_message:
      out["role"] = "assistant";
      out["text"] = event.message->text;
      if (event.agent.empty()) out["calls"] = calls_of(*event.message);
      if (event.usage) out["usage"] = to_json(*event.usage);
      break;
    case EventType::tool_started:
    case EventType::tool_result_requested:
      out["args"] = event.call->args();
      break;
    case EventType::tool_finished:
      add_result(out, event);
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
    case EventType::shadow_verdict:
      out["hook"] = event.hook->name;
      out["timing"] = to_string(event.hook->timing);
      out["verdict"] = event.hook->verdict;
      out["reason"] = to_utf8(std::string{event.text});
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

std::string_view to_string(EventType type) {
  static constexpr auto names = std::to_array<std::string_view>({"run_started",
                                                                 "text_delta",
                                                                 "reasoning_delta",
                                                                 "message",
                                                                 "tool_started",
                                                                 "tool_finished",
                                                                 "approval_requested",
                                                                 "approval_resolved",
                                                                 "hook_failed",
                                                                 "hook_message",
                                                                 "retry",
                                                                 "compacted",
                                                                 "run_finished",
                                                                 "steered",
                                                                 "message_discarded",
                                                                 "undone",
                                                                 "tool_result_requested",
                                                                 "forked",
                                                                 "shadow_verdict",
                                                                 "subagent_message",
                                                                 "tool_output",
                                                                 "reply_so_far"});
  return names.at(static_cast<std::size_t>(type));
}

json::object to_json(const Event& event) {
  json::object out{{"type", to_string(event.type)}, {"session_id", event.session_id}};
  if (event.id > 0) out["id"] = event.id;
  out["time"] = iso_timestamp(event.time);
  if (event.step > 0) out["step"] = event.step;
  if (!event.agent.empty()) {
    out["agent"] = event.agent;
    out["agent_session_id"] = event.agent_session_id;
  }
  if (event.call) {
    out["call_id"] = event.call->call_id();
    out["tool"] = event.call->tool();
  }
  if (!event.approval_id.empty()) out["approval_id"] = event.approval_id;
  add_details(out, event);
  if (!event.images.empty()) out["images"] = to_json(event.images);
  return out;
}

}  // namespace tenter
