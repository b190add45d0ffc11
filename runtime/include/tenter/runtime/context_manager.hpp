#pragma once

#include <cstdint>
#include <string>

namespace tenter {

/// Keeps a session's requests inside the model's context. Near the limit, or when the server
/// refuses a request as too long, a run shortens old tool output and then has the model summarise
/// older steps. The task, the rules, loaded skills and the latest steps stay, and so does the whole
/// history in the journal and in `AgentState::messages`.
struct ContextManager {
  /// The most that a request may hold. Compaction starts at about four fifths of it.
  std::int64_t context_tokens = 128'000;
  /// What a summary must keep, beside the usual.
  std::string summary_instructions;
};

/// What one compaction did.
struct Compaction {
  /// `auto`, or `manual` for a call of `compact`.
  std::string trigger;
  /// Estimates of the next request's size.
  std::int64_t tokens_before = 0;
  std::int64_t tokens_after = 0;
  /// Empty if shortening tool output was enough.
  std::string summary;
};

}  // namespace tenter
