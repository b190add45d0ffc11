#include <algorithm>

#include <tenter/journal/run_result.hpp>
#include <tenter/llm/price.hpp>

#include "records/names.hpp"

namespace tenter {

std::string_view to_string(RunStatus status) {
  return names_of(status).at(static_cast<std::size_t>(status));
}

std::string_view to_string(EndReason reason) {
  return names_of(reason).at(static_cast<std::size_t>(reason));
}

std::optional<EndReason> parse_end_reason(std::string_view name) {
  constexpr auto names = names_of(EndReason{});
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<EndReason>(found - names.begin());
}

RunStatus status_of(EndReason reason) {
  if (reason == EndReason::max_continuations) return RunStatus::limit;
  if (reason <= EndReason::refused) return RunStatus::completed;
  if (reason <= EndReason::error) return RunStatus::failed;
  if (reason < EndReason::cancelled) return RunStatus::limit;
  return reason == EndReason::cancelled ? RunStatus::cancelled : RunStatus::waiting;
}

json::object to_json(const Usage& usage) {
  json::object out{{"input_tokens", usage.input_tokens}, {"output_tokens", usage.output_tokens}};
  if (usage.cached_tokens > 0) out["cached_tokens"] = usage.cached_tokens;
  if (usage.cache_write_tokens > 0) out["cache_write_tokens"] = usage.cache_write_tokens;
  if (usage.cost) out["cost_usd"] = to_dollars(*usage.cost);
  return out;
}

json::object to_json(const RunResult& result) {
  json::object out{{"session_id", result.session_id},
                   {"status", to_string(result.status)},
                   {"reason", to_string(result.reason)},
                   {"text", result.text},
                   {"steps", result.steps},
                   {"usage", to_json(result.usage)}};
  if (!result.error.empty()) out["error"] = result.error;
  if (result.output) out["output"] = *result.output;
  if (result.message_id > 0) out["message_id"] = result.message_id;
  return out;
}

}  // namespace tenter
