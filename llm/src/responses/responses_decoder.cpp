#include "responses/responses_decoder.hpp"

#include <algorithm>
#include <utility>

#include <tenter/io/strings.hpp>

#include "retry/api_error.hpp"
#include "stream/decoding.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

/// In `ReplyMeter`'s units: holding an event against one item.
constexpr std::size_t comparison_work = 64;

bool is_reasoning(const json::object& item) {
  return string_in(item, "type") == "reasoning";
}

/// With nothing stored on the server, an id and a summary are not enough to go on.
bool carries_its_reasoning(const json::object& item) {
  const json::array* content = array_in(item, "content");
  return !string_in(item, "encrypted_content").empty() || (content && !content->empty());
}

/// Some servers refuse to get an empty message back.
bool says_something(const json::object& message) {
  const json::array* parts = array_in(message, "content");
  if (!parts) return !trimmed(string_in(message, "content")).empty();
  return std::ranges::any_of(*parts, [](const json::value& part) {
    const json::object* fields = part.if_object();
    return fields &&
           (!trimmed(string_in(*fields, "text")).empty() || !string_in(*fields, "refusal").empty());
  });
}

}  // namespace

void ResponsesDecoder::decode(const SseEvent& event) {
  if (const auto piece = usual_event_.text_of(event.data)) {
    Item* item = usual_field_ == Field::reasoning ? nullptr : &items_[usual_index_];
    add_piece(item, usual_field_, *piece);
    return;
  }
  const ParsedEvent parsed{event, meter_};
  const JsonView body = parsed.body();
  if (!body.is_object()) return;
  const std::string_view type = body["type"].exists() ? body["type"].text() : event.type;
  if (type == "error" || body["error"].is_object()) throw error_from_event(body.to_object());

  const JsonView item = body["item"];
  if (type == "response.output_text.delta" || type == "response.refusal.delta") {
    refused_ |= type == "response.refusal.delta";
    read_delta(event.data, body, Field::text);
  } else if (type == "response.function_call_arguments.delta") {
    read_delta(event.data, body, Field::arguments);
  } else if (type.starts_with("response.reasoning")) {
    read_delta(event.data, body, Field::reasoning);
  } else if (type == "response.output_item.added" && item.is_object()) {
    item_of(body, true).content = meter_.counted(item.to_object());
  } else if (type == "response.output_item.done" && item.is_object()) {
    finish_item(item_of(body, false), item);
  } else if (type == "response.completed" || type == "response.incomplete" ||
             type == "response.failed") {
    read_ending(type, body["response"].is_object() ? body["response"] : body);
  }
  if (items_.size() > 2 * max_calls_per_reply) throw_too_many_calls();
}

void ResponsesDecoder::read_delta(std::string_view event, JsonView body, Field field) {
  const std::string_view piece = body["delta"].text();
  add_piece(field == Field::reasoning ? nullptr : &item_of(body, false), field, piece);
  // Without these two, what the event means depends on more than its bytes.
  const auto index = body["output_index"].integer();
  if (!index || !body["type"].exists() || !usual_event_.learn(event, piece)) return;
  usual_index_ = *index;
  usual_field_ = field;
}

void ResponsesDecoder::add_piece(Item* item, Field field, std::string_view piece) {
  if (!item) return add_reasoning(piece);
  item->streamed += piece;
  if (field == Field::text) return add_text(piece);
  meter_.count_text(piece);
}

ResponsesDecoder::Item& ResponsesDecoder::item_of(JsonView event, bool is_new) {
  if (const auto index = event["output_index"].integer()) return items_[*index];
  // llama.cpp numbers nothing, and closes all items at the end.
  meter_.count_work(comparison_work * items_.size());
  const JsonView whole = event["item"];
  const std::string_view id = (whole.is_object() ? whole["id"] : event["item_id"]).text();
  for (auto& [index, item] : items_) {
    if (is_new || item.done) continue;
    if (id.empty() || string_in(item.content, "id").empty() || id == string_in(item.content, "id"))
      return item;
  }
  return items_[std::ssize(items_)];
}

void ResponsesDecoder::finish_item(Item& item, JsonView content) {
  item.content = meter_.counted(content.to_object());
  item.done = true;
  if (content["type"].text() != "message") return;
  for (const JsonView part : content["content"]) {
    const bool refuses = part["type"].text() == "refusal";
    refused_ |= refuses;
    if (item.streamed.empty()) add_text(part[refuses ? "refusal" : "text"].text());
  }
}

void ResponsesDecoder::read_ending(std::string_view type, JsonView response) {
  read_openai_usage(response["usage"], "input_tokens", "input_tokens_details", "output_tokens",
                    reply_.usage);
  if (response["error"].is_object()) throw error_from_event(response.to_object());
  const std::string_view status = response["status"].text();
  if (type == "response.failed" || status == "failed" || status == "cancelled") throw_incomplete();
  if (type == "response.incomplete" || status == "incomplete") {
    const std::string_view reason = response["incomplete_details"]["reason"].text();
    read_stop_reason(reason.empty() ? "length" : reason);
    if (reply_.stop == StopReason::end) throw_unknown_stop(reason);
  }
  ended_ = true;

  // Some servers leave this list empty, and others finish their items nowhere else.
  const JsonView output = response["output"];
  if (!output.front().exists() ||
      std::ranges::any_of(items_, [](const auto& entry) { return entry.second.done; }))
    return;
  auto begun = std::exchange(items_, {});
  auto next = begun.begin();
  for (const JsonView content : output) {
    Item& item = items_[std::ssize(items_)];
    if (next != begun.end()) item = std::move(next++->second);
    if (content.is_object()) finish_item(item, content);
  }
}

Reply ResponsesDecoder::finish() {
  if (!ended_) throw_incomplete();
  if (refused_ && reply_.stop == StopReason::end) reply_.stop = StopReason::refusal;

  // The server holds a reasoning item and the items after it together by their ids.
  json::array echo;
  const auto drop_loose_reasoning = [&] {
    while (!echo.empty() && is_reasoning(echo.back().get_object())) echo.pop_back();
  };
  bool lost_reasoning = false;
  for (auto& [index, item] : items_) {
    const bool reasons = is_reasoning(item.content);
    if (!complete(item)) {
      lost_reasoning |= reasons || (!echo.empty() && is_reasoning(echo.back().get_object()));
      drop_loose_reasoning();
      continue;
    }
    if (lost_reasoning && !reasons) item.content.erase("id");
    echo.emplace_back(std::move(item.content));
  }
  drop_loose_reasoning();
  reply_.message.provider_data["items"] = std::move(echo);
  return take_reply();
}

/// Returns whether the item is fit to go back.
bool ResponsesDecoder::complete(Item& item) {
  const std::string_view type = string_in(item.content, "type");
  if (type == "function_call") return take_call(item);
  if (item.done && type != "message")
    return type != "reasoning" || carries_its_reasoning(item.content);
  if (item.done && says_something(item.content)) return true;
  if (trimmed(item.streamed).empty() || (!type.empty() && type != "message")) return false;
  item.content = {{"type", "message"}, {"role", "assistant"}, {"content", item.streamed}};
  return true;
}

bool ResponsesDecoder::take_call(Item& item) {
  if (!may_run_calls()) return false;
  std::string arguments{item.done ? string_in(item.content, "arguments") : ""};
  if (arguments.empty()) arguments = std::move(item.streamed);
  const std::string_view status = item.done ? string_in(item.content, "status") : "";
  const bool is_blank = trimmed(arguments).empty();
  if (status == "incomplete" || (reply_.stop == StopReason::length && !is_json_object(arguments) &&
                                 !(is_blank && status == "completed"))) {
    reply_.call_cut_off = true;
    return false;
  }
  add_call(reply_.message.calls,
           {.id = std::string{string_in(item.content, "call_id")},
            .name = std::string{string_in(item.content, "name")},
            .arguments = is_blank ? "{}" : std::move(arguments)},
           meter_);
  for (const char* key : {"call_id", "name", "arguments"}) item.content.erase(key);
  return true;
}

}  // namespace tenter
