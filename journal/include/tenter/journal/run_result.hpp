#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tenter/llm/message.hpp>

namespace tenter {

enum class RunStatus {
  completed,
  failed,
  /// Stopped by a limit on steps or tokens, for repeating itself, or by a hook.
  limit,
  cancelled,
  /// An approver deferred its answer, or a host waits for the result of a client tool.
  waiting,
};

/// The enumerator's name, as records and JSON spell it.
std::string_view to_string(RunStatus status);

/// Why a run ended. Later releases add reasons.
enum class EndReason {
  // The status is `completed`, except for `max_continuations`, where it is `limit`.
  answered,
  /// A `stop` hook still objects to the answer, but has used up `Limits::max_continuations`.
  max_continuations,
  /// The model declined the task.
  refused,

  // `failed`.
  model_error,
  content_filter,
  journal_error,
  /// The answer still does not fit `RunOptions::output_schema`.
  invalid_output,
  /// Any other failure.
  error,

  // `limit`.
  max_steps,
  token_budget,
  /// The model kept making one refused or failing call.
  repeats,
  /// The model's own limit on a reply.
  output_limit,
  /// A host's limit on the tenant's tokens.
  tenant_tokens,
  /// `Limits::max_cost_usd`, and a host's limit on what the tenant spends.
  max_cost,
  tenant_cost,
  /// A hook ended the run, or stopped a request to the model.
  hook,
  /// A hook discarded the prompt.
  prompt_blocked,
  /// Release 1.0.0 stored the run, and did not record which limit it was.
  unrecorded,

  cancelled,

  // `waiting`.
  approval,
  /// The host has left the run to another, or to its own next start.
  handover,
};

/// The enumerator's name, as records and JSON spell it; and the reverse.
std::string_view to_string(EndReason reason);
std::optional<EndReason> parse_end_reason(std::string_view name);

RunStatus status_of(EndReason reason);

/// How a run ended. A run that waited and was entered again counts as one.
struct RunResult {
  std::string session_id;
  RunStatus status = RunStatus::failed;
  /// The last reply's text, or as much of it as arrived before a failure.
  std::string text;
  int steps = 0;
  /// As the server reported it.
  Usage usage;
  /// For `failed` and `limit`: the cause and the remedy.
  std::string error;
  EndReason reason = EndReason::error;
  /// With `RunOptions::output_schema`: the answer, parsed.
  std::optional<json::value> output;
  /// From a host's journal: the number of the message whose run this was.
  std::int64_t message_id = 0;
};

/// As `tenter run --output json` prints them.
json::object to_json(const Usage& usage);
json::object to_json(const RunResult& result);

/// What a run's policy was made of, so that `tenter check` can tell what has changed since.
struct PolicyStamp {
  /// The permission mode; and whether it was chosen for the session, in place of the settings'.
  std::string mode;
  bool is_mode_chosen = false;
  /// Checksums of the settings behind the permission rules and the two built-in guards.
  std::int64_t rules = 0;
  std::int64_t protect = 0;
  std::int64_t risk_guard = 0;
};

}  // namespace tenter
