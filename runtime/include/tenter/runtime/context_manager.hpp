#pragma once

#include <cstdint>
#include <string>

#include <tenter/journal/compaction.hpp>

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

}  // namespace tenter
