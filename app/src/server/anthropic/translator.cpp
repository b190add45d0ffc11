#include "server/anthropic/translator.hpp"

#include <boost/json/parse.hpp>

#include "server/anthropic/agent_definition.hpp"
#include "server/anthropic/event_shapes.hpp"
#include "text/json_text.hpp"

namespace tenter::app::anthropic {
namespace {

using ToolUse = Translator::ToolUse;

constexpr std::chrono::milliseconds quiet_time{500};

json::object typed(std::string_view type) {
  return {{"type", type}};
}

WallTime time_of(const json::object& event) {
  return parse_time(string_in(event, "time")).value_or(WallTime{});
}

/// Such calls start together when they stand side by side in a reply.
bool overlaps(const ToolUse& use) {
  return use.is_custom || use.tool == "read_file" || use.tool == "search" ||
         use.tool == "list_files" || use.tool == "web_fetch";
}

/// What the record that started a call says of it besides, if anything. A record's events have one
/// time, and always arrive together.
const json::object* verdict_on(const json::object& started, std::span<const json::object> later) {
  for (const json::object& event : later) {
    if (event.at("time") != started.at("time")) break;
    if (string_in(event, "type").starts_with("hook_")) continue;
    return string_in(event, "call_id") == string_in(started, "call_id") ? &event : nullptr;
  }
  return nullptr;
}

bool was_refused(const json::object& finished) {
  const std::string_view outcome = string_in(finished, "outcome");
  return outcome == "denied" || outcome == "skipped";
}

std::string_view error_type_of(EndReason reason) {
  switch (reason) {
    case EndReason::model_error:
    case EndReason::output_limit:
      return "model_request_failed_error";
    case EndReason::max_steps:
    case EndReason::repeats:
      return "tool_use_limit_reached_error";
    case EndReason::tenant_tokens:
    case EndReason::tenant_cost:
      return "billing_error";
    default:
      return "unknown_error";
  }
}

}  // namespace

Events Translator::translate(const std::vector<StreamedEvent>& batch) {
  // An event holds a call's arguments, which may be as deep as any JSON that Tenter reads.
  json::parse_options options;
  options.max_depth = 2 * max_json_depth;
  Events parsed;
  for (const StreamedEvent& event : batch) {
    if (event.id > 0 || previews_)
      parsed.push_back(std::move(json::parse(event.json, {}, options).as_object()));
  }
  for (std::size_t i = 0; i < parsed.size(); ++i) add(parsed[i], std::span{parsed}.subspan(i + 1));
  return std::exchange(out_, {});
}

Events Translator::pass_time(WallTime now) {
  if (quiet_deadline_ && now >= *quiet_deadline_) emit_waiting();
  return std::exchange(out_, {});
}

const ToolUse* Translator::find_open(std::string_view id) const {
  const auto found = std::ranges::find_if(uses_, [&](const ToolUse& use) {
    return !use.is_finished && !id.empty() && (use.id == id || use.question_id == id);
  });
  return found == uses_.end() ? nullptr : &*found;
}

void Translator::add(const json::object& event, std::span<const json::object> later) {
  const auto position = integer_in(event, "id");
  if (!position) return on_delta(event);
  if (quiet_deadline_ && time_of(event) >= *quiet_deadline_) emit_waiting();
  position_ = *position;
  time_ = string_in(event, "time");
  ids_given_ = 0;

  const std::string_view type = string_in(event, "type");
  if (type == "run_started") {
    message_ = integer_in(event, "message_id").value_or(0);
    on_user_message(message_, event, "prompt");
    emit_running();
  } else if (type == "steered") {
    const json::array& numbers = event.at("message_ids").as_array();
    on_user_message(numbers.empty() ? 0 : numbers.back().as_int64(), event, "text");
  } else if (type == "message") {
    on_reply(event);
  } else if (type == "compacted") {
    emit("agent.thread_context_compacted");
  } else if (type == "run_finished") {
    on_run_finished(event);
  } else {
    on_call_event(event, later);
  }
}

void Translator::on_call_event(const json::object& event, std::span<const json::object> later) {
  const auto use = std::ranges::find_if(uses_, [&](const ToolUse& known) {
    return !known.is_finished && known.call_id == string_in(event, "call_id");
  });
  if (use == uses_.end()) return;
  const std::string_view type = string_in(event, "type");
  if (type == "tool_started") on_tool_started(*use, event, later);
  if (type == "approval_requested") on_approval_requested(*use, event);
  if (type == "approval_resolved") on_approval_resolved(*use, event);
  if (type == "tool_result_requested") on_result_requested(*use, event);
  if (type == "tool_finished") on_tool_finished(*use, event);
  update_status();
}

void Translator::on_delta(const json::object& event) {
  // A second start empties the preview, which is what a retry needs.
  if (event.at("type") == "retry") is_previewing_ = false;
  if (event.at("type") != "text_delta") return;
  if (!std::exchange(is_previewing_, true)) {
    out_.push_back({{"type", "event_start"},
                    {"event", json::object{{"type", "agent.message"}, {"id", reply_id()}}}});
  }
  const json::object delta{{"type", "content_delta"},
                           {"index", 0},
                           {"content", text_blocks(string_in(event, "text")).front()}};
  out_.push_back({{"type", "event_delta"}, {"event_id", reply_id()}, {"delta", delta}});
}

void Translator::on_user_message(std::int64_t number, const json::object& event,
                                 std::string_view text_key) {
  std::string text{string_in(event, text_key)};
  if (const json::array* images = array_in(event, "images"))
    text = with_image_notes(std::move(text), *images);
  // Nothing is kept of a message that was blocked, or cancelled before its turn.
  if (text.empty()) text = "[This message was discarded before the agent read it.]";
  if (number > 0) emit_input(user_message(session_, number, text));
}

void Translator::on_reply(const json::object& event) {
  emit("span.model_request_start", {}, reply_id() + "_start");
  if (const std::string_view text = string_in(event, "text"); !text.empty())
    emit("agent.message", {{"content", text_blocks(text)}}, reply_id());
  const json::object* usage = object_in(event, "usage");
  emit_request_end(usage ? *usage : json::object{}, false);

  uses_.clear();
  for (const json::value& call : event.at("calls").as_array()) {
    const std::string tool{string_in(call.as_object(), "tool")};
    uses_.push_back(
        {std::string{string_in(call.as_object(), "call_id")}, tool, custom_tools_.contains(tool)});
  }
}

void Translator::on_tool_started(ToolUse& use, const json::object& event,
                                 std::span<const json::object> later) {
  // A custom call is announced only when the client is to act on it.
  if (use.is_custom) return;
  const json::object* verdict = verdict_on(event, later);
  if (verdict && (verdict->at("type") == "approval_requested" || was_refused(*verdict))) return;
  announce(use, event, "allow");
}

void Translator::on_approval_requested(ToolUse& use, const json::object& event) {
  use.approval_id = string_in(event, "approval_id");
  has_new_wait_ = true;
  if (use.id.empty()) {
    announce(use, event, "ask");
    use.question_id = use.id;
    return;
  }
  // The call is under way, and asks about a host or its changes. With an id of its own, this
  // question cannot be settled by a repeat of an earlier answer.
  json::object input{{"tool_use_id", use.id}, {"reason", event.at("reason")}};
  if (const json::value* diff = event.if_contains("diff")) input["diff"] = *diff;
  use.question_id =
      emit("agent.tool_use",
           {{"name", "permission"}, {"input", input}, {"evaluated_permission", "ask"}});
}

void Translator::on_approval_resolved(ToolUse& use, const json::object& event) {
  const std::string question = std::exchange(use.question_id, {});
  use.approval_id.clear();
  const bool allows = event.at("decision") == "allow";
  if (event.at("decided_by") != "cancellation") {
    emit_input(tool_confirmation(question, allows, string_in(event, "reason")));
    has_ended_wait_ = true;
  }
  if (question != use.id) emit_tool_result(question, allows ? "Allowed." : "Denied.", !allows);
}

void Translator::on_result_requested(ToolUse& use, const json::object& event) {
  // A question shows no secrets, so the client may not have the exact arguments yet.
  if (!use.id.empty() && use.shown_input != event.at("args")) {
    emit_input(custom_tool_result(std::exchange(use.id, {}),
                                  "The next call has the exact input, and replaces this one.",
                                  true));
  }
  if (use.id.empty()) announce(use, event, "allow");
  use.awaits_result = true;
  has_new_wait_ = true;
}

void Translator::on_tool_finished(ToolUse& use, const json::object& event) {
  use.is_finished = true;
  const std::string_view text = string_in(event, "result");
  const bool is_error = event.at("outcome") != "ok";
  if (std::exchange(use.awaits_result, false)) {
    if (event.at("outcome") == "cancelled") return;
    emit_input(custom_tool_result(use.id, text, is_error));
    has_ended_wait_ = true;
    return;
  }
  if (use.is_custom && !use.id.empty()) return;
  // Many clients run every `agent.custom_tool_use`, so a refused call must not be one.
  use.is_custom = false;
  if (use.id.empty()) announce(use, event, "deny");
  emit_tool_result(use.id, text, is_error);
}

void Translator::on_run_finished(const json::object& event) {
  uses_.clear();
  if (is_previewing_) emit_request_end({}, true);
  const EndReason reason = parse_end_reason(string_in(event, "reason")).value_or(EndReason::error);
  if (reason == EndReason::refused || reason == EndReason::content_filter) {
    emit_idle(typed("refusal"),
              {{"type", "refusal"}, {"category", nullptr}, {"explanation", nullptr}});
    return;
  }
  if (reason == EndReason::max_cost) return emit_idle(typed("budget_reached"));
  if (reason == EndReason::cancelled) emit_input(user_interrupt(session_, message_));
  if (reason == EndReason::cancelled || status_of(reason) == RunStatus::completed)
    return emit_idle(typed("end_turn"));
  const json::object error{{"type", error_type_of(reason)},
                           {"message", string_in(event, "error")},
                           {"retry_status", typed("exhausted")}};
  emit("session.error", {{"error", error}});
  emit_idle(typed("retries_exhausted"));
}

void Translator::announce(ToolUse& use, const json::object& event, std::string_view permission) {
  const json::object& args = event.at("args").as_object();
  json::object fields{{"evaluated_permission", permission}};
  if (use.is_custom) {
    use.shown_input = args;
    fields.insert({{"name", use.tool}, {"input", args}});
  } else {
    fields.insert({{"name", toolset_name(use.tool)}, {"input", toolset_input(use.tool, args)}});
  }
  use.id = emit(use.is_custom ? "agent.custom_tool_use" : "agent.tool_use", std::move(fields));
}

void Translator::emit_tool_result(std::string_view use_id, std::string_view text, bool is_error) {
  emit("agent.tool_result",
       {{"tool_use_id", use_id}, {"content", text_blocks(text)}, {"is_error", is_error}},
       result_id(use_id));
}

/// Only a reply that is stored counts, so that readers with and without previews agree on ids.
void Translator::emit_request_end(const json::object& usage, bool is_error) {
  emit("span.model_request_end",
       {{"model_request_start_id", reply_id() + "_start"},
        {"model_usage", model_usage(usage)},
        {"is_error", is_error}},
       reply_id() + (is_error ? fmt::format("_failure{}", position_) : "_end"));
  is_previewing_ = false;
  if (!is_error) ++replies_;
}

void Translator::update_status() {
  if (std::ranges::none_of(uses_, &ToolUse::waits)) {
    if (has_ended_wait_ && is_idle_) emit_running();
    has_new_wait_ = has_ended_wait_ = false;
    quiet_deadline_.reset();
  } else if (has_new_wait_ && !expects_more_calls()) {
    emit_waiting();
  } else if (has_new_wait_ || has_ended_wait_) {
    quiet_deadline_ = parse_time(time_).value_or(WallTime{}) + quiet_time;
  }
}

/// Whether a call that starts together with the waiting ones has yet to wait or finish.
bool Translator::expects_more_calls() const {
  const auto waiting = std::ranges::find_if(uses_, &ToolUse::waits);
  if (!overlaps(*waiting)) return false;
  return std::any_of(uses_.begin(), std::find_if_not(waiting, uses_.end(), overlaps),
                     [](const ToolUse& use) { return !use.is_finished && !use.waits(); });
}

void Translator::emit_waiting() {
  json::array ids;
  for (const ToolUse& use : uses_) {
    if (use.waits()) ids.emplace_back(use.awaits_result ? use.id : use.question_id);
  }
  emit_idle({{"type", "requires_action"}, {"event_ids", ids}});
}

void Translator::emit_idle(json::object stop_reason, json::value stop_details) {
  emit("session.status_idle",
       {{"stop_reason", std::move(stop_reason)}, {"stop_details", std::move(stop_details)}});
  is_idle_ = true;
  has_new_wait_ = has_ended_wait_ = false;
  quiet_deadline_.reset();
}

void Translator::emit_running() {
  emit("session.status_running");
  is_idle_ = false;
}

std::string Translator::emit(std::string_view type, json::object fields, std::string id) {
  if (id.empty()) id = event_id(session_, fmt::format("{}_{}", position_, ++ids_given_));
  json::object& event =
      out_.emplace_back(json::object{{"id", id}, {"type", type}, {"processed_at", time_}});
  for (auto& field : fields) event[field.key()] = std::move(field.value());
  return id;
}

void Translator::emit_input(json::object event) {
  out_.emplace_back(std::move(event))["processed_at"] = time_;
}

std::string Translator::reply_id() const {
  return event_id(session_, fmt::format("reply{}", replies_ + 1));
}

}  // namespace tenter::app::anthropic
