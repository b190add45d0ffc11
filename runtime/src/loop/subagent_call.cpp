#include "loop/subagent_call.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>
#include <tenter/llm/scripted_model.hpp>
#include <tenter/runtime/skills.hpp>

#include "async/scope_exit.hpp"
#include "core/standard_names.hpp"
#include "core/tool_definition.hpp"
#include "instructions/skill_catalogue.hpp"
#include "instructions/subagent_tool.hpp"
#include "loop/child_run.hpp"
#include "run/run_spans.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

constexpr Duration answer_poll = std::chrono::milliseconds{250};

constexpr std::string_view role_prompt =
    "You are a subagent. Another agent gives you your task, and reads only your last message, so "
    "put all that it needs there.";

/// Stands in for a definition that was removed while its child waited, so that it only reports.
const Subagent& withdrawn() {
  static const Subagent subagent{.restrictions = {.tools = std::vector<std::string>{}}};
  return subagent;
}

ToolSet tools_for_child(const RunContext& parent) {
  const bool may_spawn = parent.depth + 1 < parent.limits.max_subagent_depth;
  std::vector<Tool> tools;
  for (const Tool& tool : parent.tools.all()) {
    const auto& definition = detail::ToolDefinition::of(tool);
    // A host's client and the person talk with the root alone.
    if (!definition.is_clients && !definition.asks_user && (may_spawn || !definition.subagents))
      tools.push_back(tool);
  }
  return detail::ToolDefinition::set_of(std::move(tools));
}

RunOptions options_for_child(const RunContext& parent, const Subagent& subagent,
                             const PermissionGuard& guard) {
  RunOptions options = parent.options;
  options.permission_guard = &guard;
  options.hook_manager = &parent.hooks;
  options.skill = nullptr;
  options.mcp_servers.clear();  // It has their tools from its parent.
  options.output_schema = nullptr;
  options.system_prompt = parent.system_prompt;
  if (parent.depth == 0) append_paragraph(options.system_prompt, role_prompt);
  append_paragraph(options.system_prompt, subagent.prompt);
  if (subagent.max_steps > 0)
    options.limits.max_steps = std::min(options.limits.max_steps, subagent.max_steps);
  return options;
}

void give_task(Session& child, const RunContext& parent, const Subagent& subagent,
               const Invocation& call) {
  child.add_prompt(std::string{call.string_arg("prompt")});
  for (const std::string& name : subagent.skills) {
    const Skill* skill = parent.options.skills ? parent.options.skills->find(name) : nullptr;
    if (skill && !skill->user_only && !parent.guard.hides(skill_tool))
      child.brief(skill_source(skill->name), quoted(*skill));
  }
}

bool restricts(const Restrictions& restrictions) {
  const auto& [mode, ask, deny, tools] = restrictions;
  return mode || tools || !ask.empty() || !deny.empty();
}

Task<RunResult> run_once(RunContext& parent, int number, const Invocation& call) {
  Session& root = parent.session.root();
  Session child{root, number};
  const auto& ending = child.state().ending;
  if (ending && ending->status != RunStatus::waiting) co_return child.last_result();

  const auto* known = subagents_of(parent, call.tool());
  const Subagent* found = known ? find_subagent(*known, root.state().agent_of(number)) : nullptr;
  const Subagent& subagent = found ? *found : withdrawn();
  std::optional<PermissionGuard> stricter;
  if (restricts(subagent.restrictions)) stricter = parent.guard.restricted(subagent.restrictions);
  nest_under_call(child, parent, call);
  if (child.state().history.empty()) give_task(child, parent, subagent, call);
  RunOptions options = options_for_child(parent, subagent, stricter ? *stricter : parent.guard);

  ++parent.working_children;
  const ScopeExit paused{[&] {
    --parent.working_children;
    parent.child_paused.notify_all();
  }};
  // The user's own calls come with no model, and only cancel the child.
  ScriptedModel unused;
  Model& model = parent.model ? *parent.model : unused;
  RunResult result =
      co_await run_child(child, model, tools_for_child(parent), std::move(options), parent);
  if (result.status == RunStatus::waiting) root.paused_children.push_back(child.resources());
  co_return result;
}

/// A host hands answers to a run when that starts. So that a child need not wait for its siblings'
/// end, this looks for them meanwhile. Gives whether the child has reason to go on.
Task<bool> takes_answer(RunContext& parent, int number) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  Session& root = parent.session.root();
  while (root.control && parent.working_children > 0 && !is_cancelled(caller)) {
    co_await parent.child_paused.wait(deadline_after(answer_poll));
    for (const TreeCall& call : root.state().open_calls_under(number)) {
      if (!call.awaits_answer()) continue;
      if (const auto answer = co_await root.control->find_answer(call.open().question->id)) {
        root.answer(call, *answer);
        co_return true;
      }
    }
  }
  co_return false;
}

CallResult result_of(RunResult run) {
  if (run.status == RunStatus::completed) {
    return {.text = run.text.empty() ? "The subagent finished, and said nothing."
                                     : std::move(run.text)};
  }
  const bool was_cancelled = run.status == RunStatus::cancelled;
  CallResult result{.outcome = was_cancelled ? Outcome::cancelled : Outcome::error,
                    .text = fmt::format("The subagent {}, and may have done part of its work.",
                                        was_cancelled ? "was cancelled" : "stopped early")};
  if (!run.error.empty()) result.text += " The cause: " + run.error;
  if (!run.text.empty()) append_line(result.text, "Its last message was:\n" + run.text);
  return result;
}

}  // namespace

const std::vector<Subagent>* subagents_of(const RunContext& run, std::string_view tool) {
  const Tool* found = tool == spawn_tool ? run.tools.find(tool) : nullptr;
  return found ? detail::ToolDefinition::of(*found).subagents.get() : nullptr;
}

std::optional<std::string> plan_child(const RunContext& run, const Invocation& call,
                                      record::Intent& intent) {
  const std::vector<Subagent>& known = *subagents_of(run, call.tool());
  const std::string_view name = call.string_arg("agent");
  const Subagent* subagent = find_subagent(known, name.empty() ? default_subagent : name);
  if (!subagent) {
    std::vector<std::string_view> names;
    names.reserve(known.size());
    for (const Subagent& one : known) names.emplace_back(one.name);
    return fmt::format("There is no agent \"{}\". The agents are: {}.", preview(name),
                       fmt::join(names, ", "));
  }
  const SessionState& root = run.session.root().state();
  if (!run.model || run.depth >= run.limits.max_subagent_depth)
    return "No subagent can be started here. Do the work yourself.";
  if (root.run.children >= run.limits.max_subagents) {
    return fmt::format("This run has started its {} subagents. Do the work yourself.",
                       run.limits.max_subagents);
  }
  intent.child = (root.descendants ? root.descendants->latest : 0) + 1;
  intent.agent = subagent->name;
  return std::nullopt;
}

Task<std::optional<CallResult>> await_child(RunContext& run, std::size_t index, Invocation call) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  const int number = run.state.open_calls[index].child;
  RunResult ending = co_await run_once(run, number, call);
  while (ending.reason == EndReason::approval) {
    const bool has_answer = co_await takes_answer(run, number);
    if (!has_answer && !is_cancelled(caller) && !run.session.halt()) break;
    ending = co_await run_once(run, number, call);
  }
  if (ending.status == RunStatus::waiting && run.session.failure().empty()) co_return std::nullopt;
  CallResult result = result_of(std::move(ending));
  // What hooks had to say after its last step, such as that its changes were rolled back.
  append_paragraph(result.text, run.session.root().state().state_of(number)->notes);
  co_return result;
}

}  // namespace tenter
