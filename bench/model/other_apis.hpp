#pragma once

#include <string>
#include <vector>

#include <boost/json/value.hpp>

// The script is written for Chat Completions. This gives it the Messages and Responses APIs.

namespace bench {

enum class Api { chat, messages, responses };

/// A reply's text and its call's arguments, in the pieces that are streamed.
struct Pieces {
  std::vector<std::string> text;
  /// Empty if there is no call.
  std::string call_id;
  std::string tool;
  std::vector<std::string> arguments;
};

/// By the form of its tools.
Api api_of(const boost::json::value& request);

/// What the script reads of `request`, as Chat Completions has it.
boost::json::value as_chat(boost::json::value request);

/// With Anthropic's padding.
std::vector<std::string> messages_events(const Pieces& reply);
/// With OpenAI's sequence numbers and padding, and with each part repeated when it is done.
std::vector<std::string> responses_events(const Pieces& reply);

}  // namespace bench
