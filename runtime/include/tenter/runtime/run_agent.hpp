#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <tenter/journal/run_result.hpp>
#include <tenter/llm/model.hpp>
#include <tenter/llm/price.hpp>
#include <tenter/runtime/agent_state.hpp>
#include <tenter/tools/mcp.hpp>
#include <tenter/tools/tool.hpp>

namespace tenter {

class EventEmitter;
class HookManager;
class PermissionGuard;
class ProjectRules;
class SkillSet;
class Snapshots;
class Tracer;
struct ContextManager;
struct HookReport;
struct Skill;

struct Limits {
  /// A step is one reply with its calls.
  int max_steps = 100;
  /// Input and output, summed over the run; estimated where the server reports none.
  std::int64_t token_budget = 10'000'000;
  /// For each request to the model. Negative: 4, and for an overloaded server as many as fit in
  /// two minutes.
  int max_retries = -1;
  /// How many replies may make one and the same refused or failing call. A successful edit or
  /// command starts the count of a failing call anew.
  int max_repeats = 5;
  /// How often `stop` hooks may send the model back to work.
  int max_continuations = 8;
  /// A longer result is cut in the middle before the `after_tool` hooks see it.
  std::size_t max_result_bytes = std::size_t{256} << 10U;
  /// For all of the session's runs together. It needs `RunOptions::price`. 0: no limit.
  double max_cost_usd = 0;
  /// How many child sessions a run may start, theirs included, and how deep they may nest. Their
  /// tokens and cost count as the run's, and each has `max_steps` of its own.
  int max_subagents = 50;
  int max_subagent_depth = 2;
};

/// What the pointers refer to must outlive the run, and can serve many runs at once.
struct RunOptions {
  /// Without one, every call runs unless a hook stops it or asks for approval.
  const PermissionGuard* permission_guard = nullptr;
  const EventEmitter* emitter = nullptr;
  /// Without one, the model gets the whole history, and the run fails once that is too long.
  const ContextManager* context_manager = nullptr;
  const ProjectRules* project_rules = nullptr;
  /// One that the model gets with its prompt, unless it has it already.
  const Skill* skill = nullptr;
  /// Those that the model may load, and that a prompt can select.
  const SkillSet* skills = nullptr;
  /// The run keeps the hooks that are registered when it starts.
  const HookManager* hook_manager = nullptr;
  /// Without them, no step can be undone, and changes wait in a temporary folder.
  const Snapshots* snapshots = nullptr;
  /// Their tools follow the run's own, and are brought up to date before each request.
  std::vector<McpServer> mcp_servers;
  /// Such as `coding_prompt`. The rules and the list of skills follow it.
  std::string system_prompt;
  Limits limits;
  /// Hears of each hook that runs in this run. It must not throw.
  std::function<void(const HookReport&)> hook_observer;
  /// Background commands go on until `end_session`, and so keep the loop busy. Otherwise they end
  /// with the run.
  bool keeps_background_commands = false;
  /// For a person who watches: the emitter also gets `tool_output` events and `Event::changed`.
  bool reports_progress = false;
  /// With it, every `Usage` has a `cost`.
  std::optional<Price> price;
  /// A JSON Schema (draft 7) that the answer must fit. A model whose answer does not is sent back,
  /// as by a `stop` hook. Null: any text will do.
  json::value output_schema;
  /// It is stored with the run. An `Agent` sets it.
  const PolicyStamp* policy_stamp = nullptr;
  /// Without one, the run is not traced.
  const Tracer* tracer = nullptr;
};

/// Asks the model and runs its calls until it answers without any, or something stops it.
///
/// Failures and cancellation are statuses, not exceptions. Unless the run is `waiting`, every call
/// has exactly one result afterwards, so the state can be run again. If the journal fails, no
/// further tool starts and the run fails; resume the session from the journal then. Throws
/// `std::logic_error` if another run is using `state`.
Task<RunResult> run_agent(AgentState& state, Model& model, ToolSet tools, RunOptions options = {});

/// A call that the user makes, and not the model.
struct UserCall {
  std::string tool;
  json::object args;
};

/// Whose word stands behind such calls.
enum class CallSource {
  /// The user typed them, so the permission mode has no say. Hooks, and deny and ask rules, do.
  typed,
  /// They come from a file, such as a project's slash command, and are judged as the model's are.
  /// They belong to the prompt that is waiting, if there is one: they are made only once it has
  /// passed
  /// its hooks, and it is dropped unless their run completes.
  file,
};

/// Makes `calls` as a run of one step, on the path of any other call. The model is not asked, and
/// is told their results with the next prompt. Calls that were still open are cancelled. Throws
/// like `run_agent`.
Task<RunResult> run_calls(AgentState& state, std::vector<UserCall> calls, CallSource source,
                          ToolSet tools, RunOptions options = {});

/// Has the model summarise the session now, with the tools and options of its runs. `instructions`
/// say what the summary must keep. Gives false if there is no reply to summarise, or calls still
/// wait for results. Throws like `run_agent`, and `std::runtime_error` if the summary fails or a
/// hook objects; the session is then as it was.
Task<bool> compact(AgentState& state, Model& model, ToolSet tools, RunOptions options = {},
                   std::string instructions = {});

/// Ends the background commands. Runs the `session_end` hooks, if `state` has had a run since they
/// last ran, and stores what hooks have recorded since that run. The session can still be
/// continued. `reason` is one of `clear`, `logout`, `prompt_input_exit` and `other`. Throws like
/// `run_agent`.
Task<> end_session(AgentState& state, RunOptions options, std::string reason = "other");

}  // namespace tenter
