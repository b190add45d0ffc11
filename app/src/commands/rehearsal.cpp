#include "commands/rehearsal.hpp"

#include <re2/re2.h>

#include "commands/stored_sessions.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

/// To judge a call of an MCP tool, its server need not run.
ToolSet with_stand_in(ToolSet tools, const std::string& name) {
  static const RE2 mcp_name{R"(mcp__(?:[\w-]{1,59}|[\w-]+__[\w-]+))"};
  if (tools.find(name) || !RE2::FullMatch(name, mcp_name)) return tools;
  return tools.add({name, "", json::object{{"type", "object"}},
                    [](const Invocation& /*call*/) -> Task<ToolResult> {
                      co_return ToolResult::error("A rehearsal runs no tool.");
                    }});
}

}  // namespace

Rehearsal::Rehearsal(const SettingsSources& sources, const Workspace& workspace)
    : policy_{sources, workspace, {.rehearsal = true}}, state_{"", {.workspace = workspace}} {}

Rehearsal::~Rehearsal() {
  try {
    loop_.run(policy().close());
  } catch (const std::exception& error) {
    report_error(error.what());
  }
}

CheckedCall Rehearsal::check(const std::string& tool, json::object args, HookObserver observer) {
  if (const auto replaced = policy_.refresh()) loop_.run(replaced->close());
  if (!policy_.lapse().empty())
    return {CheckedCall::Action::deny, "trust", policy_.lapse(), {tool, std::move(args)}};
  return loop_.run(check_call(state_, with_stand_in(policy().tools(), tool), tool, std::move(args),
                              policy().run_options(), std::move(observer)));
}

void Rehearsal::finish(const Invocation& call, CallResult result, HookObserver observer) {
  loop_.run(policy().hooks().execute_after_tool(call, std::move(result), std::move(observer)));
}

RecordedCalls read_recorded_calls(const SettingsSources& sources, const std::string& session) {
  StoredSessions stored{{.state_dir = sources.state_dir}};
  const SessionSummary summary = stored.find({.id = session});
  AuditTrail trail =
      stored.loop.run(stored.journal.audit(summary.session_id, {.exact_args = true}));
  if (!trail.damage.empty())
    throw std::runtime_error{"the session is damaged: " + trail.damage + "; see tenter audit"};
  return {
      Workspace{workspace_named(sources.workspace.empty() ? summary.workspace : sources.workspace)},
      std::move(trail.calls)};
}

}  // namespace tenter::app
