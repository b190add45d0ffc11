#pragma once

#include "replay/guard_recall.hpp"
#include "replay/kept_changes.hpp"
#include "run/run_context.hpp"

namespace tenter {

/// A stored call that came before a policy, and what it is now judged with.
struct CallReplay {
  /// Of the session that made it, standing just before the call.
  const RunContext& run;
  const ReplayPolicy& policy;
  /// The run's mode as a stamp has it: before a session's or a subagent's own restrictions.
  std::string_view mode;
  GuardRecall& recall;
  KeptChanges& kept;
  const PastCall& past;
  /// Its tool is an `add_stand_in`.
  bool has_stand_in = false;
};

/// Compares the decisions on the call and, if it would still run as it did, those on its
/// connections and its changes. Must be awaited shielded.
Task<> replay_call(CallReplay given, ReplayedCall& out);

}  // namespace tenter
