#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tenter/io/image.hpp>
#include <tenter/io/json.hpp>

namespace tenter {

/// One call that a reply asks for.
struct ToolCall {
  std::string id;
  std::string name;
  /// JSON text as the model wrote it, which need not be valid.
  std::string arguments;
  /// Opaque data, such as a signature, that the provider wants back with this call.
  json::object provider_data;
};

enum class Role { user, assistant, tool };

/// One entry of a conversation, in no provider's format. All text is UTF-8.
struct Message {
  Role role = Role::user;
  std::string text;

  /// Assistant messages: the calls asked for, and opaque data that the provider wants back.
  std::vector<ToolCall> calls;
  json::object provider_data;

  /// Tool messages: the call that this answers, and whether it went badly.
  std::string call_id;
  bool is_error = false;

  /// User and tool messages.
  Images images;
};

/// A history shares its messages with the journal, and neither ever changes one.
using MessagePtr = std::shared_ptr<const Message>;
using History = std::span<const MessagePtr>;

struct Usage {
  /// The whole prompt, cached or not.
  std::int64_t input_tokens = 0;
  std::int64_t output_tokens = 0;
  /// The parts of the input that were read from the provider's cache, and written to it.
  std::int64_t cached_tokens = 0;
  std::int64_t cache_write_tokens = 0;
  /// In billionths of a dollar, so that sums are exact. Absent if the model has no `Price`.
  std::optional<std::int64_t> cost;

  Usage& operator+=(const Usage& more) {
    input_tokens += more.input_tokens;
    output_tokens += more.output_tokens;
    cached_tokens += more.cached_tokens;
    cache_write_tokens += more.cache_write_tokens;
    if (more.cost) cost = cost.value_or(0) + *more.cost;
    return *this;
  }

  friend bool operator==(const Usage&, const Usage&) = default;
};

/// `refusal` is the model's own; `filtered` means that its provider stopped the reply. A `paused`
/// reply goes on when it is sent back.
enum class StopReason { end, tool_calls, length, refusal, filtered, paused };

/// A model's whole answer to one request.
struct Reply {
  Message message{.role = Role::assistant};
  StopReason stop = StopReason::end;
  /// Absent if the server reported none.
  std::optional<Usage> usage;
  /// The output limit fell inside a call, which `message` therefore leaves out.
  bool call_cut_off = false;
};

}  // namespace tenter
