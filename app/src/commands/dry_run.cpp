#include "commands/dry_run.hpp"

#include "commands/stored_sessions.hpp"
#include "replay/replay.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {

DryRun::DryRun(const SettingsFlags& flags, const RecordedCalls& calls)
    : agent_{Agent::from_settings(flags.dry_run_options(calls.workspace))},
      state_{agent_.new_session("", calls.trail.tenant, with_dry_run_mark(calls.trail.metadata))} {}

DryRun::~DryRun() {
  try {
    loop_.run(agent_.close());
  } catch (const std::exception& error) {
    report_error(error.what());
  }
}

CheckedCall DryRun::check(const std::string& tool, json::object args, HookObserver observer) {
  try {
    loop_.run(agent_.refresh());
  } catch (const TrustLapsed& lapse) {
    return {CheckedCall::Action::deny, "trust", lapse.what(), {tool, std::move(args)}};
  }
  return loop_.run(agent_.check(state_, tool, std::move(args), std::move(observer)));
}

PolicyDecision DryRun::check(UserCall call, const Destination& to, HookObserver observer) {
  Equipment equipment = equipment_for(call);
  return loop_.run(check_connection(state_, equipment.tools, std::move(call), to,
                                    policy().sandbox(), equipment.options, std::move(observer)));
}

PolicyDecision DryRun::check(UserCall call, std::vector<SupposedChange> changes,
                             HookObserver observer) {
  Equipment equipment = equipment_for(call);
  return loop_.run(check_changes(state_, equipment.tools, std::move(call), std::move(changes),
                                 equipment.options, std::move(observer)));
}

Equipment DryRun::equipment_for(const UserCall& call) {
  loop_.run(agent_.refresh());
  Equipment equipment = agent_.equipment();
  equipment.options.emitter = nullptr;
  add_stand_in(equipment.tools, call.tool);
  return equipment;
}

void DryRun::finish(const Invocation& call, CallResult result, HookObserver observer) {
  loop_.run(policy().hooks().execute_after_tool(call, std::move(result), std::move(observer)));
}

std::vector<HookStats> DryRun::final_stats() {
  loop_.run(policy().close(std::chrono::minutes{10}));
  return agent_.hooks().stats();
}

RecordedCalls read_recorded_calls(const SettingsFlags& flags, const std::string& session) {
  StoredSessions stored{{.state_dir = flags.state_dir}};
  const SessionSummary summary = stored.find({.id = session});
  AuditTrail trail =
      stored.loop.run(stored.journal.audit(summary.session_id, {.exact_args = true}));
  if (!trail.damage.empty())
    throw std::runtime_error{"the session is damaged: " + trail.damage + "; see tenter audit"};
  return {workspace_named(flags.workspace.empty() ? summary.workspace : flags.workspace),
          std::move(trail)};
}

}  // namespace tenter::app
