#include "chat/chat_decoder.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <tenter/io/strings.hpp>

#include "providers/stop_reasons.hpp"
#include "retry/api_error.hpp"
#include "stream/decoding.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

/// All that `read_delta` reads.
constexpr std::array<std::string_view, 6> delta_fields{
    "content", "tool_calls", "refusal", "reasoning", "reasoning_content", "reasoning_details"};

/// OpenRouter streams one entry's text in pieces and its signature last, and wants it back whole.
void merge_reasoning_detail(json::array& details, const json::object& piece, ReplyMeter& meter) {
  const std::string_view type = string_in(piece, "type");
  json::object* last = details.empty() ? nullptr : &details.back().get_object();
  if (!last || type == "reasoning.encrypted" || type != string_in(*last, "type") ||
      integer_in(piece, "index") != integer_in(*last, "index") ||
      !string_in(*last, "signature").empty()) {
    details.emplace_back(meter.counted(piece));
    return;
  }
  for (const auto& [key, value] : piece) {
    const json::value* earlier = last->if_contains(key);
    if ((key == "text" || key == "summary") && earlier && earlier->is_string() &&
        value.is_string()) {
      meter.count_text(value.get_string());
      last->at(key).get_string().append(value.get_string());
    } else if (!earlier || (!value.is_null() && value != *earlier)) {
      meter.count_text(key);
      meter.count_value(value);
      (*last)[key] = value;
    }
  }
}

void throw_any_error(JsonView part) {
  const JsonView error = part["error"];
  if (error.is_object() || !error.text().empty() || part["object"].text() == "error")
    throw error_from_event(part.to_object());
}

bool is_filled(JsonView field) {
  return !field.text().empty() || field.front().exists();
}

/// Whether `calls` is one fragment, with no more than an index and arguments.
bool only_continues_call(JsonView calls) {
  auto second = calls.begin();
  if (second == calls.end()) return false;
  ++second;
  const JsonView fragment = calls.front();
  return second == calls.end() && fragment["id"].text().empty() &&
         fragment["function"]["name"].text().empty() && !fragment["extra_content"].exists();
}

}  // namespace

void ChatDecoder::decode(const SseEvent& event) {
  if (const auto text = usual_event_.text_of(event.data); text && event.type != "error")
    return add_usual(*text);
  if (!event.data.starts_with('{') && trimmed(event.data) == "[DONE]") {
    ended_ = true;
    return;
  }
  const ParsedEvent parsed{event, meter_};
  const JsonView chunk = parsed.body();
  const JsonView usage = chunk["usage"];
  if (usage.is_object())
    read_openai_usage(usage, "prompt_tokens", "prompt_tokens_details", "completion_tokens",
                      reply_.usage);
  if (event.type == "error") throw error_from_event(chunk.to_object());
  throw_any_error(chunk);

  const JsonView choice = chunk["choices"].front();
  throw_any_error(choice);
  const JsonView delta = choice["delta"];
  read_delta(delta);
  read_finish_reason(choice);
  if (!has_finish_reason_ && !usage.is_object()) learn(event.data, delta);
}

/// Only if reading `delta` again would add one text, and do nothing else.
void ChatDecoder::learn(std::string_view event, JsonView delta) {
  std::string_view filled;
  for (const std::string_view key : delta_fields) {
    if (is_filled(delta[key]) && !std::exchange(filled, key).empty()) return;
  }
  const auto learn_as = [&](Field field, JsonView text) {
    if (!text.is_string() || !usual_event_.learn(event, text.text())) return;
    usual_field_ = field;
    usual_call_ = delta["tool_calls"].front()["index"].integer();
  };
  const JsonView value = delta[filled];
  if (filled == "content") {
    learn_as(Field::content, value);
  } else if (filled == "reasoning") {
    learn_as(Field::reasoning, value);
  } else if (filled == "reasoning_content") {
    learn_as(Field::reasoning_content, value);
  } else if (filled == "tool_calls" && only_continues_call(value)) {
    learn_as(Field::arguments, value.front()["function"]["arguments"]);
  }
}

void ChatDecoder::add_usual(std::string_view text) {
  if (usual_field_ == Field::content) return add_text(text);
  if (usual_field_ == Field::arguments) return calls_.add_arguments(usual_call_, text);
  if (usual_field_ == Field::reasoning_content)
    reply_.message.provider_data.at("reasoning_content").get_string().append(text);
  add_reasoning(text);
}

void ChatDecoder::read_delta(JsonView delta) {
  read_reasoning(delta);
  const JsonView content = delta["content"];
  add_text(content.text());
  for (const JsonView part : content) {
    if (part["type"].text() == "text") add_text(part["text"].text());
    for (const JsonView thought : part["thinking"]) add_reasoning(thought["text"].text());
  }
  if (const std::string_view refusal = delta["refusal"].text(); !refusal.empty()) {
    add_text(refusal);
    if (reply_.stop == StopReason::end) reply_.stop = StopReason::refusal;
  }
  for (const JsonView fragment : delta["tool_calls"]) {
    if (fragment.is_object()) calls_.add(fragment);
  }
}

void ChatDecoder::read_reasoning(JsonView delta) {
  json::object& echo = reply_.message.provider_data;
  // DeepSeek refuses a history that lacks this field, even where it was empty.
  const JsonView content = delta["reasoning_content"];
  if (content.is_string())
    echo.emplace("reasoning_content", "").first->value().get_string().append(content.text());
  for (const JsonView piece : delta["reasoning_details"]) {
    if (!piece.is_object()) continue;
    json::value& details = echo.emplace("reasoning_details", json::array{}).first->value();
    merge_reasoning_detail(details.get_array(), piece.to_object(), meter_);
  }
  add_reasoning(content.text().empty() ? delta["reasoning"].text() : content.text());
}

void ChatDecoder::read_finish_reason(JsonView choice) {
  const std::string_view reason = choice["finish_reason"].text();
  if (reason.empty()) return;
  has_finish_reason_ = true;
  // A gateway says `stop` for much that its provider called a failure.
  const std::string_view native = choice["native_finish_reason"].text();
  if (!native.empty() && kind_of_stop(native) != StopKind::unknown) read_stop_reason(native);
  read_stop_reason(reason);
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
  const auto is_cut_off = [](const ToolCall& call) { return !is_json_object(call.arguments); };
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
