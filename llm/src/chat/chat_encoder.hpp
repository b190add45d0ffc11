#pragma once

#include <string>
#include <string_view>

#include <tenter/llm/model.hpp>

namespace tenter {

// A request is its opening, its messages separated by commas, and its ending.

/// Everything that precedes the history. It ends in a comma if it holds a system message.
std::string chat_request_opening(std::string_view model, const ConversationSetup& setup);

void append_chat_message(std::string& out, const Message& message);

inline constexpr std::string_view chat_request_ending = "]}";

}  // namespace tenter
