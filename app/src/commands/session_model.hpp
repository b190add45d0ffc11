#pragma once

#include <tenter/agent/agent.hpp>

// A session keeps the name and the URL of its model, so that they need not be given again.
namespace tenter::app {

/// Before a run. Nothing is kept for the settings' own model, so a session follows those.
void remember_model(AgentState& state, const Agent& agent);

/// Puts the session's model into `options`, unless they or `TENTER_MODEL` name one.
void recall_model(AgentState& state, AgentOptions& options);

}  // namespace tenter::app
