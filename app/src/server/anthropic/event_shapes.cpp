#include "server/anthropic/event_shapes.hpp"

#include <fmt/format.h>

#include <tenter/io/strings.hpp>

#include "text/json_text.hpp"

namespace tenter::app::anthropic {
namespace {

json::object input_event(const std::string& id, std::string_view type) {
  return {{"id", id}, {"type", type}, {"processed_at", nullptr}};
}

}  // namespace

std::string event_id(std::string_view session, std::string_view place) {
  return fmt::format("sevt_{}_{}", session, place);
}

std::string confirmation_id(std::string_view use_id) {
  return fmt::format("{}_confirmation", use_id);
}

std::string result_id(std::string_view use_id) {
  return fmt::format("{}_result", use_id);
}

json::array text_blocks(std::string_view text) {
  json::array blocks;
  blocks.emplace_back(json::object{{"type", "text"}, {"text", text}});
  return blocks;
}

std::string with_image_notes(std::string text, const json::array& images) {
  for (const json::value& image : images)
    append_line(text, fmt::format("[An image: {}]", string_in(image.as_object(), "media_type")));
  return text;
}

json::object user_message(std::string_view session, std::int64_t number, std::string_view text) {
  json::object event =
      input_event(event_id(session, fmt::format("message{}", number)), "user.message");
  event["content"] = text_blocks(text);
  return event;
}

json::object user_interrupt(std::string_view session, std::int64_t cancelled_message) {
  return input_event(event_id(session, fmt::format("interrupt{}", cancelled_message)),
                     "user.interrupt");
}

json::object tool_confirmation(std::string_view use_id, bool allows, std::string_view reason) {
  json::object event = input_event(confirmation_id(use_id), "user.tool_confirmation");
  event.insert({{"tool_use_id", use_id}, {"result", allows ? "allow" : "deny"}});
  if (!allows && !reason.empty()) event["deny_message"] = reason;
  return event;
}

json::object custom_tool_result(std::string_view use_id, std::string_view text, bool is_error) {
  json::object event = input_event(result_id(use_id), "user.custom_tool_result");
  event.insert({{"custom_tool_use_id", use_id}, {"is_error", is_error}});
  event["content"] = text_blocks(text);
  return event;
}

json::object model_usage(const json::object& usage) {
  const auto count = [&](std::string_view name) { return integer_in(usage, name).value_or(0); };
  const std::int64_t read = count("cached_tokens");
  const std::int64_t written = count("cache_write_tokens");
  return {{"input_tokens", std::max<std::int64_t>(count("input_tokens") - read - written, 0)},
          {"output_tokens", count("output_tokens")},
          {"cache_read_input_tokens", read},
          {"cache_creation_input_tokens", written}};
}

}  // namespace tenter::app::anthropic
