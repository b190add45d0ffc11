#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <tenter/llm/message.hpp>

#include "http/sse.hpp"
#include "stream/reply_meter.hpp"
#include "text/json_view.hpp"

// What the decoders have in common. It throws `ModelError`.

namespace tenter {

inline constexpr std::size_t max_calls_per_reply = 1024;
/// Mistral has demanded ids of exactly nine letters or digits.
inline constexpr std::size_t invented_id_length = 9;

/// An event's data. A usual one is parsed without touching the heap.
class ParsedEvent {
 public:
  /// Throws for an `error` event that is not JSON, for a nameless one, and for a huge one.
  ParsedEvent(const SseEvent& event, ReplyMeter& meter);

  /// Not an object for an event to pass over.
  [[nodiscard]] JsonView body() const { return json_.root(); }

 private:
  FlatJson json_;
};

/// Sets `count` if `reported` is one.
void read_count(JsonView reported, std::int64_t& count);

/// Reads usage in OpenAI's two forms, which differ in their words for input and output.
void read_openai_usage(JsonView reported, std::string_view input_key, std::string_view details_key,
                       std::string_view output_key, std::optional<Usage>& usage);

/// Adds a whole call, with an id that no other in `calls` has.
void add_call(std::vector<ToolCall>& calls, ToolCall call, ReplyMeter& meter);

[[noreturn]] void throw_incomplete();
[[noreturn]] void throw_unknown_stop(std::string_view reason);
[[noreturn]] void throw_too_many_calls();

}  // namespace tenter
