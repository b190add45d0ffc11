#pragma once

#include "core/calls.hpp"

namespace tenter {

inline bool only_reads(const Invocation& call) {
  const Effects& effects = call.effects();
  return effects.writes.empty() && !effects.unknown && call.parsed_command().only_reads();
}

/// Whether it is a child's command that only reads, and that the sandbox holds to that. It then has
/// no changes to list, and need not wait for a sibling's long command to free the workspace.
inline bool reads_without_lock(const Invocation& call) {
  const Effects& effects = call.effects();
  return !call.agent().empty() && effects.sandboxed && !effects.background &&
         stages_changes(call) && only_reads(call);
}

}  // namespace tenter
