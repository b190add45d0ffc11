#pragma once

#include "run/run_context.hpp"

namespace tenter {

/// Puts right what a crash has left in the session's workspace. Changes that were half applied are
/// taken back. Those that a call wrote directly are judged now, by this run's rules and hooks. Must
/// be awaited shielded.
Task<> recover_workspace(RunContext& run);

}  // namespace tenter
