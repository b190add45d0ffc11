#pragma once

#include <array>
#include <string_view>

#include <tenter/hooks/context.hpp>
#include <tenter/journal/run_result.hpp>

// The enumerators as they are stored, in order. Add to them, and never change one.

namespace tenter {

template <std::size_t Count>
using Names = std::array<std::string_view, Count>;

constexpr Names<3> names_of(Role /*kind*/) {
  return {"user", "assistant", "tool"};
}
constexpr Names<6> names_of(StopReason /*kind*/) {
  return {"end", "tool_calls", "length", "refusal", "filtered", "paused"};
}
constexpr Names<6> names_of(Outcome /*kind*/) {
  return {"ok", "error", "skipped", "denied", "cancelled", "unknown"};
}
constexpr Names<9> names_of(Decider /*kind*/) {
  return {"none",       "hook",      "rule",         "mode",   "approver",
          "validation", "workspace", "cancellation", "journal"};
}
constexpr Names<5> names_of(RunStatus /*kind*/) {
  return {"completed", "failed", "limit", "cancelled", "waiting"};
}
constexpr Names<21> names_of(EndReason /*kind*/) {
  return {"answered",      "max_continuations", "refused",       "model_error", "content_filter",
          "journal_error", "invalid_output",    "error",         "max_steps",   "token_budget",
          "repeats",       "output_limit",      "tenant_tokens", "max_cost",    "tenant_cost",
          "hook",          "prompt_blocked",    "unrecorded",    "cancelled",   "approval",
          "handover"};
}
constexpr Names<16> names_of(Timing /*kind*/) {
  return {"before_tool",  "after_tool",     "permission_request",
          "before_model", "after_model",    "user_prompt_submit",
          "stop",         "session_start",  "session_end",
          "notification", "pre_compact",    "post_compact",
          "before_apply", "before_connect", "subagent_start",
          "subagent_stop"};
}

}  // namespace tenter
