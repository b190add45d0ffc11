#include "loop/judgement.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/text.hpp>

#include "core/calls.hpp"
#include "text/json_text.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

using Action = Ruling::Action;

void refuse(Judgement& judgement, Outcome outcome, std::string decided_by, std::string reason) {
  judgement.ruling = {Action::deny, std::move(decided_by), std::move(reason)};
  judgement.refusal = outcome;
}

/// Returns whether the call is still in the running.
bool absorb(Judgement& judgement, Decision& decision) {
  append_line(judgement.context, decision.context);
  if (decision.rewritten) {
    judgement.call = *decision.rewritten;
    judgement.rewritten = true;
  }
  if (decision.skipped()) {
    judgement.substituted = decision.substituted;
    refuse(judgement, decision.outcome, std::move(decision.decided_by), std::move(decision.text));
    return false;
  }
  auto refusal = leaves_workspace(judgement.call);
  if (refusal) refuse(judgement, Outcome::error, "workspace", std::move(*refusal));
  return !refusal;
}

}  // namespace

Task<Invocation> prepare(const RunContext& run, const ToolCall& request,
                         std::string_view arguments) {
  CallOrigin origin{run.session.link(), request.id, run.session.step()};
  std::optional<json::object> args = parse_object(arguments);
  const Tool* tool = tool_called(run.tools, request.name);
  if (tool && args) co_return co_await prepare_call(*tool, std::move(*args), std::move(origin));

  std::vector<std::string_view> names;
  for (const Tool& known : run.tools.all()) names.emplace_back(known.name());
  std::string problem =
      tool ? fmt::format(
                 "The arguments are not one valid JSON object: {}\nCall {} again with valid JSON.",
                 preview(arguments, 200), request.name)
           : fmt::format("Unknown tool \"{}\". The tools are: {}.", preview(request.name),
                         fmt::join(names, ", "));
  co_return invalid_call(request.name, arguments_of(arguments), std::move(origin),
                         std::move(problem));
}

Task<Judgement> judge(const RunContext& run, Invocation call, const HookObserver& observer) {
  Judgement judgement{std::move(call)};
  if (const std::string& problem = problem_with(judgement.call); !problem.empty()) {
    refuse(judgement, Outcome::error, "validation", problem);
    co_return judgement;
  }
  Decision decision = co_await run.hooks.execute_before_tool(judgement.call, observer);
  if (!absorb(judgement, decision)) co_return judgement;
  judgement.ruling = run.guard.judge(judgement.call, decision);
  if (judgement.ruling.action != Action::ask) co_return judgement;

  Decision answer = co_await run.hooks.execute_permission_request(judgement.call, observer);
  if (answer.outcome == Outcome::skipped && !answer.substituted) answer.outcome = Outcome::denied;
  if (!absorb(judgement, answer)) co_return judgement;
  const bool allows = answer.action == Verdict::Action::allow;
  if (!allows && !answer.rewritten) co_return judgement;
  const Ruling second = run.guard.judge(judgement.call, answer);
  if (allows && second.action != Action::deny) {
    judgement.ruling = {Action::allow, answer.decided_by};
  } else if (second.action != Action::allow && answer.rewritten) {
    judgement.ruling = second;
  }
  co_return judgement;
}

}  // namespace tenter
