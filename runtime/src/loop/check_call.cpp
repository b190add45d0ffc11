#include <array>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/random.hpp>
#include <tenter/runtime/check_call.hpp>

#include "async/scope_exit.hpp"
#include "core/standard_names.hpp"
#include "instructions/instructions.hpp"
#include "loop/checked_action.hpp"

namespace tenter {

CheckedCall::Action action_of(const Judgement& judgement) {
  if (judgement.ruling.action == Ruling::Action::allow) return CheckedCall::Action::allow;
  if (judgement.ruling.action == Ruling::Action::ask) return CheckedCall::Action::ask;
  return judgement.refusal == Outcome::skipped ? CheckedCall::Action::skip
                                               : CheckedCall::Action::deny;
}

std::string_view to_string(CheckedCall::Action action) {
  static constexpr auto names = std::to_array<std::string_view>({"allow", "ask", "deny", "skip"});
  return names.at(static_cast<std::size_t>(action));
}

Task<CheckedCall> check_call(AgentState& state, ToolSet tools, std::string tool, json::object args,
                             RunOptions options, HookObserver observer) {
  const Session::Use use{Session::of(state)};
  if (tool != list_resources_tool && tool != read_resource_tool) {
    std::erase_if(options.mcp_servers,
                  [&](const McpServer& server) { return !tool.starts_with(server.prefix()); });
  }
  SessionResources& resources = *Session::of(state).resources();
  resources.begin_dry_run();
  const ScopeExit dry_run{[&] { resources.end_dry_run(); }};
  RunContext run{Session::of(state), with_skill_tool(std::move(tools), options), options};
  run.announced = true;
  co_await shielded(run.refresh_tools());
  const ToolCall request{"call_" + random_id(12), std::move(tool), json::serialize(args)};
  Invocation call = co_await prepare(run, request, request.arguments);
  Judgement judgement = co_await shielded(judge(run, std::move(call), observer));
  if (judgement.refusal == Outcome::cancelled) throw_cancelled();
  co_return CheckedCall{action_of(judgement),
                        std::move(judgement.ruling.decided_by),
                        std::move(judgement.ruling.reason),
                        std::move(judgement.call),
                        judgement.ruling.decider,
                        judgement.ruling.needed_approval,
                        judgement.substituted,
                        resources.end_dry_run()};
}

}  // namespace tenter
