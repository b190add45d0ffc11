#include "providers/stop_reasons.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <tenter/io/strings.hpp>

namespace tenter {
namespace {

using enum StopKind;

constexpr auto reasons = std::to_array<std::pair<StopKind, std::string_view>>({
    {whole,
     "stop tool_calls end_turn tool_use stop_sequence function_call tool_call eos eos_token end "
     "complete completed finished done normal null"},
    {length, "length max_tokens max_output_tokens model_length"},
    {filtered,
     "content_filter content_filtered refusal sensitive safety recitation blocklist "
     "prohibited_content spii guardrail_intervened error_toxic"},
    {paused, "pause_turn"},
    {broken,
     "error network_error server_error timeout abort aborted insufficient_system_resource "
     "malformed_function_call malformed_tool_use malformed_model_output malformed_response "
     "unexpected_tool_call schema_enforcement_failed"},
    {overflow, "model_context_window_exceeded context_length_exceeded"},
});

bool is_same_letter(char given, char lower) {
  return given == lower || (given >= 'A' && given <= 'Z' && given - 'A' == lower - 'a');
}

}  // namespace

StopKind kind_of_stop(std::string_view reason) {
  // Gemini writes "function_call_filter: MALFORMED_FUNCTION_CALL".
  reason = trimmed(reason.substr(reason.rfind(':') + 1));
  for (auto [kind, words] : reasons) {
    while (!words.empty()) {
      if (std::ranges::equal(reason, take_field(words, " "), is_same_letter)) return kind;
    }
  }
  return unknown;
}

}  // namespace tenter
