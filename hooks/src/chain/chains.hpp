#pragma once

#include "core/roster.hpp"

namespace tenter {

Task<Decision> run_before_chain(Roster roster, Invocation call, HookObserver observer);
Task<Decision> run_approved_chain(Roster roster, Invocation call, HookObserver observer);
/// Must be awaited shielded.
Task<Decision> run_permission_chain(Roster roster, Invocation call, HookObserver observer);
Task<SessionDecision> run_session_chain(Roster roster, SessionContext context,
                                        HookObserver observer);
Task<std::string> run_after_chain(Roster roster, AfterToolContext context, HookObserver observer);

}  // namespace tenter
