#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include <boost/json/monotonic_resource.hpp>

#include <tenter/llm/message.hpp>

#include "http/sse.hpp"

// What the decoders have in common. It throws `ModelError`.

namespace tenter {

inline constexpr std::size_t max_calls_per_reply = 1024;
/// Mistral has demanded ids of exactly nine letters or digits.
inline constexpr std::size_t invented_id_length = 9;

/// An event's data. A usual one is parsed without touching the heap.
class ParsedEvent {
 public:
  /// Throws for an `error` event that is not JSON, and for a nameless one.
  explicit ParsedEvent(const SseEvent& event);

  /// Null for an event to pass over. To keep a part, assign it: a copy would share this memory.
  [[nodiscard]] const json::object* object() const { return value_.if_object(); }

 private:
  std::array<unsigned char, 4096> buffer_;
  json::monotonic_resource arena_{buffer_.data(), buffer_.size()};
  json::value value_ = json::value(&arena_);
};

/// Sets `count` if `usage` reports it under `key`.
void read_count(const json::object* usage, std::string_view key, std::int64_t& count);

/// Reads usage in OpenAI's two forms, which differ in their words for input and output.
void read_openai_usage(const json::object& reported, std::string_view input_key,
                       std::string_view details_key, std::string_view output_key,
                       std::optional<Usage>& usage);

/// Adds a whole call, with an id that no other in `calls` has.
void add_call(std::vector<ToolCall>& calls, ToolCall call);

[[noreturn]] void throw_incomplete();
[[noreturn]] void throw_too_many_calls();

}  // namespace tenter
