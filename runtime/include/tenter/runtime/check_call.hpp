#pragma once

#include <string>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/runtime/run_agent.hpp>

namespace tenter {

/// What would become of a call, and who says so.
struct CheckedCall {
  enum class Action {
    allow,
    ask,
    /// By permission, or as invalid.
    deny,
    /// By a `before_tool` hook.
    skip,
  };

  Action action;
  std::string decided_by;
  std::string reason;
  /// With its final arguments.
  Invocation call;
  /// As in `Ruling`.
  Decider decider = Decider::none;
  bool needed_approval = false;
  /// The skip is a `Verdict::substitute`.
  bool substituted = false;
  /// The `SessionValues` that the hooks would have set, with null for one to be removed.
  json::object values;
};

/// The enumerator's name, as records and JSON spell it.
std::string_view to_string(CheckedCall::Action action);

/// What a run of `state` with these tools and options would do about a call. It runs the
/// `before_tool` and `permission_request` hooks, but asks nobody, stores nothing and never runs the
/// tool. For a tool of one of the MCP servers, it starts that server. Throws `std::logic_error`
/// during a run.
Task<CheckedCall> check_call(AgentState& state, ToolSet tools, std::string tool, json::object args,
                             RunOptions options, HookObserver observer = {});

}  // namespace tenter
