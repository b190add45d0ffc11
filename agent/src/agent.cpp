#include <fmt/format.h>

#include <tenter/agent/agent.hpp>
#include <tenter/io/cancellation.hpp>

#include "assembly/assembly.hpp"
#include "async/uncancellable.hpp"
#include "input/usage_error.hpp"
#include "replay/replay.hpp"
#include "session/paused_resources.hpp"
#include "session/session.hpp"

namespace tenter {
namespace {

/// Snapshots of one workspace would not cover the tools of another.
Equipment equip(Assembly& assembly, const AgentState& state) {
  if (state.workspace() == assembly.workspace().root()) return assembly.equipment();
  throw UsageError{fmt::format(
      "the session {} belongs to the workspace \"{}\"; use an agent for that one, or new_session",
      state.session_id(), state.workspace().string())};
}

Model& model_of(const Assembly& assembly, const Equipment& equipment) {
  if (assembly.options().dry_run) throw std::logic_error{"a dry run can only check calls"};
  return *equipment.model;
}

Task<RunResult> run_to_end(Agent& agent, std::string prompt, Images images) {
  AgentState state = agent.new_session(std::move(prompt), {}, {}, std::move(images));
  RunResult result = co_await agent.run(state);
  if (result.status != RunStatus::waiting) co_await uncancellable(agent.end_session(state));
  co_return result;
}

}  // namespace

void Agent::Hooks::register_hook(const Hook& hook) const {
  assembly_->add_hook(hook);
}

std::vector<HookStats> Agent::Hooks::stats() const {
  return assembly_->policy().hooks().stats();
}

Agent::Agent(AgentOptions options)
    : Agent{std::make_unique<Assembly>(std::move(options), SettingsScope::restrictions)} {}

Agent Agent::from_settings(AgentOptions options) {
  return Agent{std::make_unique<Assembly>(std::move(options), SettingsScope::all)};
}

Agent Agent::for_tenants(AgentOptions options, TenantOptions tenants) {
  return Agent{
      std::make_unique<Assembly>(std::move(options), SettingsScope::tenants, std::move(tenants))};
}

Agent::Agent(std::unique_ptr<Assembly> assembly) : assembly_{std::move(assembly)} {}
Agent::Agent(Agent&& other) noexcept = default;
Agent& Agent::operator=(Agent&& other) noexcept = default;
Agent::~Agent() = default;

Task<RunResult> Agent::run(std::string prompt, Images images) {
  return shielded(run_to_end(*this, std::move(prompt), std::move(images)));
}

AgentState Agent::new_session(std::string prompt, std::string tenant, Metadata metadata,
                              Images images) const {
  return AgentState{std::move(prompt),
                    {journal(), workspace(), std::move(tenant), std::move(metadata)},
                    std::move(images)};
}

Task<AgentState> Agent::resume(std::string session_id) const {
  AgentState state = co_await AgentState::resume(journal(), std::move(session_id));
  assembly_->paused->restore(Session::of(state));
  co_return state;
}

Task<RunResult> Agent::run(AgentState& state) {
  Equipment equipment = equip(*assembly_, state);
  Model& model = model_of(*assembly_, equipment);
  RunResult result =
      co_await run_agent(state, model, std::move(equipment.tools), std::move(equipment.options));
  assembly_->paused->drop(result.session_id);
  if (result.reason == EndReason::approval) assembly_->paused->keep(Session::of(state));
  co_return result;
}

Task<RunResult> Agent::run_calls(AgentState& state, std::vector<UserCall> calls,
                                 CallSource source) {
  if (assembly_->options().dry_run) throw std::logic_error{"a dry run can only check calls"};
  Equipment equipment = equip(*assembly_, state);
  co_return co_await tenter::run_calls(state, std::move(calls), source, std::move(equipment.tools),
                                       std::move(equipment.options));
}

Task<bool> Agent::compact(AgentState& state, std::string instructions) {
  Equipment equipment = equip(*assembly_, state);
  Model& model = model_of(*assembly_, equipment);
  co_return co_await tenter::compact(state, model, std::move(equipment.tools),
                                     std::move(equipment.options), std::move(instructions));
}

Task<> Agent::end_session(AgentState& state, std::string reason) {
  Equipment equipment = equip(*assembly_, state);
  co_await tenter::end_session(state, std::move(equipment.options), std::move(reason));
}

Task<CheckedCall> Agent::check(AgentState& state, std::string tool, json::object args,
                               HookObserver observer) {
  Equipment equipment = equip(*assembly_, state);
  equipment.options.emitter = nullptr;
  if (assembly_->options().dry_run) add_stand_in(equipment.tools, tool);
  co_return co_await check_call(state, std::move(equipment.tools), std::move(tool), std::move(args),
                                std::move(equipment.options), std::move(observer));
}

Equipment Agent::equipment() const {
  return assembly_->equipment();
}

Task<Equipment> Agent::equipment_for(std::filesystem::path workspace) {
  return assembly_->equipment_for(std::move(workspace));
}

Task<> Agent::refresh() {
  return assembly_->refresh();
}

void Agent::switch_model(const std::string& name, const std::string& base_url) {
  assembly_->switch_model(name, base_url);
}

void Agent::switch_mode(PermissionMode mode) {
  assembly_->switch_mode(mode);
}

Task<> Agent::close() {
  return assembly_->close();
}

EventEmitter& Agent::events() {
  return assembly_->events;
}

const Workspace& Agent::workspace() const {
  return assembly_->workspace();
}

const Journal& Agent::journal() const {
  return assembly_->journal();
}

Snapshots Agent::snapshots() const {
  if (!assembly_->snapshots()) throw std::logic_error{"a dry run has no snapshots"};
  return *assembly_->snapshots();
}

const std::string& Agent::model_name() const {
  return assembly_->model_name();
}

std::vector<std::string> Agent::model_names() const {
  std::vector names{model_name()};
  for (const OfferedModel& other : assembly_->other_models()) names.push_back(other.name);
  return names;
}

const std::vector<Webhook>& Agent::webhooks() const {
  return assembly_->policy().settings().webhooks;
}

SkillSet Agent::skills() const {
  return assembly_->setup() ? assembly_->setup()->skills : SkillSet{};
}

}  // namespace tenter
