#pragma once

#include <string>

#include <tenter/runtime/run_agent.hpp>

// What a run's rules and skills add to it.

namespace tenter {

/// A caller's own `load_skill` stays.
ToolSet with_skill_tool(ToolSet tools, const RunOptions& options);

/// `options.system_prompt`, moved out, with the rules and the list of skills after it.
std::string take_system_prompt(RunOptions& options, const PermissionGuard& guard);

/// Adds the skills that the options and the queued prompt select to the session's next message.
void brief_on_skills(Session& session, const RunOptions& options);

}  // namespace tenter
