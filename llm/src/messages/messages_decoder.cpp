#include "messages/messages_decoder.hpp"

#include <tenter/io/strings.hpp>

#include "retry/api_error.hpp"
#include "stream/decoding.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

void extend(json::object& block, std::string_view key, std::string_view piece) {
  json::value& text = block[key];
  (text.is_string() ? text.get_string() : text.emplace_string()).append(piece);
}

}  // namespace

bool is_thinking(const json::object& block) {
  return string_in(block, "type").ends_with("thinking");
}

void MessagesDecoder::decode(const SseEvent& event) {
  if (const auto piece = usual_event_.text_of(event.data))
    return add_piece(*usual_block_, usual_field_, *piece);
  const ParsedEvent parsed{event, meter_};
  const JsonView body = parsed.body();
  if (!body.is_object()) return;
  const JsonView own_type = body["type"];
  const std::string_view type = own_type.exists() ? own_type.text() : event.type;
  if (type == "error" || body["error"].is_object()) throw error_from_event(body.to_object());

  const JsonView delta = body["delta"];
  const std::int64_t index = body["index"].integer().value_or(0);
  if (type == "content_block_delta") {
    if (delta.is_object()) read_delta(blocks_[index], delta, own_type.exists() ? event.data : "");
  } else if (type == "content_block_start") {
    if (const JsonView content = body["content_block"]; content.is_object())
      open_block(index, content);
  } else if (type == "content_block_stop") {
    blocks_[index].closed = true;
  } else if (type == "message_start") {
    read_usage(body["message"]["usage"]);
  } else if (type == "message_delta") {
    read_usage(body["usage"]);
    read_stop_reason(delta["stop_reason"].text());
  } else if (type == "message_stop") {
    ended_ = true;
  }
  if (blocks_.size() > 2 * max_calls_per_reply) throw_too_many_calls();
}

/// A later count replaces an earlier one.
void MessagesDecoder::read_usage(JsonView usage) {
  if (!usage.is_object()) return;
  Usage& counts = reply_.usage ? *reply_.usage : reply_.usage.emplace();
  read_count(usage["input_tokens"], uncached_tokens_);
  read_count(usage["cache_read_input_tokens"], counts.cached_tokens);
  read_count(usage["cache_creation_input_tokens"], counts.cache_write_tokens);
  read_count(usage["output_tokens"], counts.output_tokens);
  counts.input_tokens = uncached_tokens_ + counts.cached_tokens + counts.cache_write_tokens;
}

void MessagesDecoder::open_block(std::int64_t index, JsonView content) {
  Block& block = blocks_[index] = {};
  block.content = meter_.counted(content.to_object());
  if (content["type"].text() == "text") add_text(content["text"].text());
  add_reasoning(content["thinking"].text());
}

void MessagesDecoder::read_delta(Block& block, JsonView delta, std::string_view event) {
  const auto add = [&](Field field, JsonView piece) {
    add_piece(block, field, piece.text());
    if (!usual_event_.learn(event, piece.text())) return;
    usual_block_ = &block;
    usual_field_ = field;
  };
  const std::string_view type = delta["type"].text();
  if (type == "text_delta") {
    add(Field::text, delta["text"]);
  } else if (type == "thinking_delta") {
    add(Field::thinking, delta["thinking"]);
  } else if (type == "input_json_delta") {
    add(Field::input, delta["partial_json"]);
  } else if (type == "signature_delta") {
    meter_.count_text(delta["signature"].text());
    block.content["signature"] = delta["signature"].text();
  } else if (const JsonView citation = delta["citation"]; citation.is_object()) {
    json::value& list = block.content["citations"];
    (list.is_array() ? list.get_array() : list.emplace_array())
        .emplace_back(meter_.counted(citation.to_object()));
  }
}

void MessagesDecoder::add_piece(Block& block, Field field, std::string_view piece) {
  if (field == Field::text) {
    if (!block.text) block.content.emplace("type", "text");
    (block.text ? *block.text : block.text.emplace()) += piece;
    add_text(piece);
  } else if (field == Field::thinking) {
    (block.thinking ? *block.thinking : block.thinking.emplace()) += piece;
    add_reasoning(piece);
  } else {
    meter_.count_text(piece);
    block.input += piece;
  }
}

Reply MessagesDecoder::finish() {
  if (!ended_) throw_incomplete();
  json::array echo;
  for (auto& [index, block] : blocks_) {
    if (complete(block)) echo.emplace_back(std::move(block.content));
  }
  // The API refuses a message that ends in thought.
  while (!echo.empty() && is_thinking(echo.back().get_object())) echo.pop_back();
  reply_.message.provider_data["blocks"] = std::move(echo);
  return take_reply();
}

/// Returns whether the block is fit to go back.
bool MessagesDecoder::complete(Block& block) {
  if (block.text) extend(block.content, "text", *block.text);
  if (block.thinking) extend(block.content, "thinking", *block.thinking);
  const std::string_view type = string_in(block.content, "type");
  if (type == "tool_use") return take_call(block);
  if (type == "text") return !trimmed(string_in(block.content, "text")).empty();
  if (type.empty() || (!block.closed && reply_.stop == StopReason::length)) return false;
  if (block.input.empty()) return true;
  meter_.count_values_in(block.input);
  auto input = parse_object(block.input);  // of a tool that the server runs itself
  if (input) block.content["input"] = std::move(*input);
  return input.has_value();
}

bool MessagesDecoder::take_call(Block& block) {
  if (!may_run_calls()) return false;
  const json::object* opening = object_in(block.content, "input");
  if (block.input.empty() && opening && !opening->empty()) block.input = json::serialize(*opening);
  const bool is_blank = trimmed(block.input).empty();
  const bool was_finished = block.closed && &block != &blocks_.rbegin()->second;
  if (reply_.stop == StopReason::length && !is_json_object(block.input) &&
      !(is_blank && was_finished)) {
    reply_.call_cut_off = true;
    return false;
  }
  add_call(reply_.message.calls,
           {.id = std::string{string_in(block.content, "id")},
            .name = std::string{string_in(block.content, "name")},
            .arguments = is_blank ? "{}" : std::move(block.input)},
           meter_);
  for (const char* key : {"id", "name", "input"}) block.content.erase(key);
  return true;
}

}  // namespace tenter
