#include "stream/decoding.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <tenter/io/random.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "retry/api_error.hpp"

namespace tenter {
namespace {

using Kind = ModelError::Kind;

/// Far above any real count, and low enough that sums cannot overflow.
constexpr std::int64_t max_reported_tokens = std::int64_t{1} << 40U;
/// In `ReplyMeter`'s units: parsing one value. Those of a large event take fresh memory.
constexpr std::size_t value_work = 16;
constexpr std::size_t large_event_value_work = 64;
constexpr std::size_t large_event_values = 1024;

}  // namespace

ParsedEvent::ParsedEvent(const SseEvent& event, ReplyMeter& meter) : json_{event.data} {
  const std::size_t values = json_.values();
  meter.count_work(values * (values < large_event_values ? value_work : large_event_value_work));
  if (body().is_object()) return;
  if (json_.is_too_large()) throw_too_large();

  const std::string_view data = trimmed(event.data);
  if (event.type == "error") throw error_from_event({{"message", preview(data, 500)}});
  // Gateways send keep-alives of their own making, and end any API's stream with [DONE].
  const bool could_hold_content =
      event.type.empty() || event.type == "message" || data.starts_with('{');
  if (data.empty() || data == "[DONE]" || !could_hold_content) return;
  throw ModelError{
      Kind::transient,
      fmt::format("the model's server sent an event that is not JSON ({}); check the server's log",
                  preview(data))};
}

void read_count(JsonView reported, std::int64_t& count) {
  if (const auto number = reported.integer())
    count = std::clamp<std::int64_t>(*number, 0, max_reported_tokens);
}

void read_openai_usage(JsonView reported, std::string_view input_key, std::string_view details_key,
                       std::string_view output_key, std::optional<Usage>& usage) {
  if (!reported[input_key].integer() && !reported[output_key].integer()) return;
  Usage& counts = usage ? *usage : usage.emplace();
  read_count(reported[input_key], counts.input_tokens);
  read_count(reported[output_key], counts.output_tokens);
  // xAI and Gemini count reasoning only in the total.
  std::int64_t total = 0;
  read_count(reported["total_tokens"], total);
  if (counts.input_tokens > 0)
    counts.output_tokens = std::max(counts.output_tokens, total - counts.input_tokens);
  read_count(reported["prompt_cache_hit_tokens"], counts.cached_tokens);  // DeepSeek's name
  read_count(reported[details_key]["cached_tokens"], counts.cached_tokens);
  read_count(reported[details_key]["cache_write_tokens"], counts.cache_write_tokens);
}

void add_call(std::vector<ToolCall>& calls, ToolCall call, ReplyMeter& meter) {
  if (calls.size() == max_calls_per_reply) throw_too_many_calls();
  meter.count_values_in(call.arguments);
  if (trimmed(call.arguments) == "null") call.arguments = "{}";
  if (call.id.empty() || std::ranges::count(calls, call.id, &ToolCall::id) > 0)
    call.id = random_id(invented_id_length);
  call.id = to_utf8(std::move(call.id));
  call.name = to_utf8(std::move(call.name));
  calls.push_back(std::move(call));
}

void throw_incomplete() {
  throw ModelError{Kind::transient,
                   "the model's reply ended before it was complete; check the server's log"};
}

void throw_unknown_stop(std::string_view reason) {
  throw ModelError{
      Kind::permanent,
      fmt::format("the model's server stopped the reply for the unknown reason \"{}\", "
                  "so it may be incomplete; look that up in the provider's manual",
                  preview(reason))};
}

void throw_too_many_calls() {
  throw ModelError{
      Kind::permanent,
      fmt::format("the model asked for more than {} calls in one reply; try another model",
                  max_calls_per_reply)};
}

}  // namespace tenter
