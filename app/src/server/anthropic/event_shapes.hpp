#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <tenter/io/json.hpp>

// Events that are made in more than one place, such as the answer to `send` and the history. Their
// ids depend only on what they are about, so they are the same wherever they are made.

namespace tenter::app::anthropic {

/// `place` tells it from the session's other events.
std::string event_id(std::string_view session, std::string_view place);
std::string confirmation_id(std::string_view use_id);
std::string result_id(std::string_view use_id);

json::array text_blocks(std::string_view text);
/// Events hold no image's bytes. `images` are as the host's events have them.
std::string with_image_notes(std::string text, const json::array& images);

// The `processed_at` of these is null.
json::object user_message(std::string_view session, std::int64_t number, std::string_view text);
json::object user_interrupt(std::string_view session, std::int64_t cancelled_message);
json::object tool_confirmation(std::string_view use_id, bool allows, std::string_view reason);
json::object custom_tool_result(std::string_view use_id, std::string_view text, bool is_error);

/// `usage` is as the host's events have it. Here the input leaves out what the cache had.
json::object model_usage(const json::object& usage);

}  // namespace tenter::app::anthropic
