#pragma once

#include <memory>
#include <string>
#include <vector>

#include <tenter/agent/agent_options.hpp>
#include <tenter/agent/equipment.hpp>
#include <tenter/agent/webhook.hpp>
#include <tenter/runtime/check_call.hpp>
#include <tenter/runtime/events.hpp>
#include <tenter/runtime/skills.hpp>
#include <tenter/runtime/snapshots.hpp>

namespace tenter {

class Assembly;

/// A model with its tools, hooks, guards, sandbox and journal, put together as the command does it.
/// It runs any number of sessions at a time, on one loop, and must outlive its tasks.
///
/// Making one blocks to read files. It throws `std::invalid_argument` for a mistake in the options
/// or the settings, and `JournalError` if the journal cannot be opened.
class Agent {
 public:
  /// The chain of hooks.
  class Hooks {
   public:
    /// Like one of `AgentOptions::hooks`, for the runs that start from now on.
    void register_hook(const Hook& hook) const;
    /// Of the whole chain, since the settings last changed.
    [[nodiscard]] std::vector<HookStats> stats() const;

   private:
    friend class Agent;
    explicit Hooks(Assembly& assembly) : assembly_{&assembly} {}

    Assembly* assembly_;
  };

  /// It has the command's guards, sandbox, undo and compaction, and the workspace's rules and
  /// skills. Of the settings files that the command finds, it takes only what restricts.
  explicit Agent(AgentOptions options);

  /// Exactly what `tenter run` has: also the user's settings, rules and skills, and all of a
  /// trusted workspace's settings, with their hooks and MCP servers.
  static Agent from_settings(AgentOptions options = {});

  /// What `tenter serve` has. `options.workspace` is the folder that holds `TENANT/WORKSPACE`, and
  /// the sandbox is strict. Run it through a `SessionHost`, with `equipment_for`.
  static Agent for_tenants(AgentOptions options, TenantOptions tenants = {});

  Agent(Agent&& other) noexcept;
  Agent& operator=(Agent&& other) noexcept;
  ~Agent();

  /// Runs a new session, and ends it. As with `run_agent`, failure and cancellation are statuses.
  /// If an approver defers, go on with `resume`.
  Task<RunResult> run(std::string prompt, Images images = {});

  /// For a session of several runs. Throws like `AgentState`'s constructor.
  [[nodiscard]] AgentState new_session(std::string prompt, std::string tenant = {},
                                       Metadata metadata = {}, Images images = {}) const;
  /// As `AgentState::resume`. A session that this agent left waiting within the hour keeps its
  /// `/tmp`, and its `session_start` hooks do not run again.
  [[nodiscard]] Task<AgentState> resume(std::string session_id) const;

  /// As the functions `run_agent`, `run_calls`, `compact`, `end_session` and `check_call`. They
  /// throw `std::invalid_argument` for a session of another workspace.
  Task<RunResult> run(AgentState& state);
  Task<RunResult> run_calls(AgentState& state, std::vector<UserCall> calls, CallSource source);
  Task<bool> compact(AgentState& state, std::string instructions = {});
  Task<> end_session(AgentState& state, std::string reason = "other");
  Task<CheckedCall> check(AgentState& state, std::string tool, json::object args,
                          HookObserver observer = {});

  /// What `run` passes to `run_agent`.
  [[nodiscard]] Equipment equipment() const;
  /// The same, for a tenant's workspace, of an agent `for_tenants`. The tools are fenced in, the
  /// MCP servers are the tenant's own, and the workspace's settings can only restrict.
  [[nodiscard]] Task<Equipment> equipment_for(std::filesystem::path workspace);

  /// Reads the settings, rules and skills again, for the runs that start from now on. After a
  /// mistake in a file it warns, and the last good settings stay. Throws `std::invalid_argument`
  /// if the workspace's settings are no longer those that were trusted.
  [[nodiscard]] Task<> refresh();
  /// For the runs that start from now on. An empty `base_url` is the one that this provider last
  /// had. Blocks, and throws `std::invalid_argument`.
  void switch_model(const std::string& name, const std::string& base_url = {});
  /// For the runs that start from now on. Blocks, and throws `std::invalid_argument` if the
  /// settings forbid that mode.
  void switch_mode(PermissionMode mode);
  /// Ends the workers and the MCP servers, which keep the loop from running out of work, and gives
  /// the hooks' background work ten seconds to finish. Await it after the last run.
  [[nodiscard]] Task<> close();

  [[nodiscard]] Hooks hooks() { return Hooks{*assembly_}; }
  /// Those of all its sessions.
  [[nodiscard]] EventEmitter& events();

  [[nodiscard]] const Workspace& workspace() const;
  [[nodiscard]] const Journal& journal() const;
  /// For `diff` and `undo`. Throws `std::logic_error` in a dry run.
  [[nodiscard]] Snapshots snapshots() const;
  /// Empty for a model of your own.
  [[nodiscard]] const std::string& model_name() const;
  /// Of an agent `for_tenants`: that name, and then those in the setting `models`.
  [[nodiscard]] std::vector<std::string> model_names() const;
  /// The settings', for `HostOptions::webhooks`. They last until a refresh.
  [[nodiscard]] const std::vector<Webhook>& webhooks() const;
  [[nodiscard]] SkillSet skills() const;

 private:
  friend class Assembly;
  explicit Agent(std::unique_ptr<Assembly> assembly);

  std::unique_ptr<Assembly> assembly_;
};

}  // namespace tenter
