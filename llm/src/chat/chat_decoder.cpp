#include "chat/chat_decoder.hpp"

#include <algorithm>

#include "retry/api_error.hpp"
#include "stream/decoding.hpp"
#include "text/json_text.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

/// OpenRouter streams one entry's text in pieces and its signature last, and wants it back whole.
void merge_reasoning_detail(json::array& details, const json::object& piece) {
  const std::string_view type = string_in(piece, "type");
  json::object* last = details.empty() ? nullptr : &details.back().get_object();
  if (!last || type == "reasoning.encrypted" || type != string_in(*last, "type") ||
      integer_in(piece, "index") != integer_in(*last, "index") ||
      !string_in(*last, "signature").empty()) {
    details.emplace_back(piece);
    return;
  }
  for (const auto& [key, value] : piece) {
    json::value& merged = (*last)[key];
    if ((key == "text" || key == "summary") && merged.is_string() && value.is_string()) {
      merged.get_string().append(value.get_string());
    } else if (!value.is_null()) {
      merged = value;
    }
  }
}

bool reports_error(const json::object& chunk) {
  return object_in(chunk, "error") || !string_in(chunk, "error").empty() ||
         string_in(chunk, "object") == "error";
}

}  // namespace

void ChatDecoder::decode(const SseEvent& event) {
  if (trimmed(event.data) == "[DONE]") {
    ended_ = true;
    return;
  }
  const ParsedEvent parsed{event};
  const json::object* chunk = parsed.object();
  if (!chunk) return;

  if (const json::object* usage = object_in(*chunk, "usage"))
    read_openai_usage(*usage, "prompt_tokens", "prompt_tokens_details", "completion_tokens",
                      reply_.usage);
  if (event.type == "error" || reports_error(*chunk)) throw error_from_event(*chunk);

  const json::array* choices = array_in(*chunk, "choices");
  const json::object* choice =
      choices && !choices->empty() ? choices->front().if_object() : nullptr;
  if (!choice) return;
  if (reports_error(*choice)) throw error_from_event(*choice);
  if (const json::object* delta = object_in(*choice, "delta")) read_delta(*delta);
  read_finish_reason(string_in(*choice, "finish_reason"));
}

void ChatDecoder::read_delta(const json::object& delta) {
  read_reasoning(delta);
  add_text(string_in(delta, "content"));
  if (const json::array* parts = array_in(delta, "content")) read_content_parts(*parts);
  if (const std::string_view refusal = string_in(delta, "refusal"); !refusal.empty()) {
    add_text(refusal);
    if (reply_.stop == StopReason::end) reply_.stop = StopReason::refusal;
  }
  if (const json::array* fragments = array_in(delta, "tool_calls")) {
    for (const json::value& fragment : *fragments) {
      if (fragment.is_object()) calls_.add(fragment.get_object());
    }
  }
}

void ChatDecoder::read_content_parts(const json::array& parts) {
  for (const json::value& entry : parts) {
    const json::object* part = entry.if_object();
    if (!part) continue;
    if (string_in(*part, "type") == "text") add_text(string_in(*part, "text"));
    const json::array* thoughts = array_in(*part, "thinking");
    if (!thoughts) continue;
    for (const json::value& thought : *thoughts) {
      if (thought.is_object()) add_reasoning(string_in(thought.get_object(), "text"));
    }
  }
}

void ChatDecoder::read_reasoning(const json::object& delta) {
  json::object& echo = reply_.message.provider_data;
  // DeepSeek refuses a history that lacks this field, even where it was empty.
  const json::value* content = delta.if_contains("reasoning_content");
  if (content && content->is_string()) {
    echo.emplace("reasoning_content", "").first->value().get_string().append(content->get_string());
  }
  if (const json::array* pieces = array_in(delta, "reasoning_details")) {
    for (const json::value& piece : *pieces) {
      if (!piece.is_object()) continue;
      json::value& details = echo.emplace("reasoning_details", json::array{}).first->value();
      merge_reasoning_detail(details.get_array(), piece.get_object());
    }
  }
  std::string_view text = string_in(delta, "reasoning_content");
  if (text.empty()) text = string_in(delta, "reasoning");
  add_reasoning(text);
}

void ChatDecoder::read_finish_reason(std::string_view reason) {
  if (reason.empty()) return;
  if (reason == "error" || reason == "insufficient_system_resource") throw_incomplete();
  has_finish_reason_ = true;
  if (reason == "length" || reason == "model_length") reply_.stop = StopReason::length;
  if (reason == "content_filter") reply_.stop = StopReason::filtered;
}

Reply ChatDecoder::finish() {
  if (!ended_ && !has_finish_reason_) throw_incomplete();
  if (may_run_calls()) keep_runnable_calls();
  if (!has_finish_reason_ && reply_.message.text.empty() && reply_.message.calls.empty())
    throw_incomplete();
  return take_reply();
}

void ChatDecoder::keep_runnable_calls() {
  std::vector<ToolCall> calls = calls_.take();
  const auto is_cut_off = [](const ToolCall& call) { return !parse_object(call.arguments); };
  if (reply_.stop == StopReason::length) {
    reply_.call_cut_off = std::erase_if(calls, is_cut_off) > 0;
  } else if (!has_finish_reason_ && std::ranges::any_of(calls, is_cut_off)) {
    throw_incomplete();
  }
  // What is still malformed is the model's own mistake, and it will be told so.
  for (ToolCall& call : calls) {
    if (trimmed(call.arguments).empty()) call.arguments = "{}";
  }
  reply_.message.calls = std::move(calls);
}

}  // namespace tenter
