#pragma once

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
  /// An approver deferred its answer.
  waiting,
};

/// The enumerator's name, as records and JSON spell it.
std::string_view to_string(RunStatus status);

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
};

/// As `tenter run --output json` prints it.
json::object to_json(const RunResult& result);

}  // namespace tenter
