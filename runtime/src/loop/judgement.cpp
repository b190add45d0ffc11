#include "loop/judgement.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/text.hpp>

#include "core/calls.hpp"
#include "permission/judge_by_rules.hpp"
#include "rules/surviving_commands.hpp"
#include "text/json_text.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

using Action = Ruling::Action;

void refuse(Judgement& judgement, Decider decider, std::string reason) {
  judgement.ruling = {
      Action::deny, std::string{to_string(decider)}, std::move(reason), {}, decider};
  judgement.refusal = Outcome::error;
}

/// Returns false if the hooks or the workspace's bounds have refused the call.
bool absorb(Judgement& judgement, Decision& decision) {
  append_line(judgement.context, decision.context);
  if (decision.action == Verdict::Action::ask && judgement.hooks_question.empty())
    judgement.hooks_question = decision.text;
  if (decision.rewritten) {
    judgement.call = *decision.rewritten;
    judgement.rewritten = true;
  }
  if (decision.skipped()) {
    judgement.substituted = decision.substituted;
    judgement.temporary = decision.temporary;
    judgement.refusal = decision.outcome;
    const bool is_cancelled = decision.outcome == Outcome::cancelled;
    judgement.ruling = {Action::deny,
                        std::move(decision.decided_by),
                        std::move(decision.text),
                        {},
                        is_cancelled ? Decider::cancellation : Decider::hook};
    return false;
  }
  auto refusal = leaves_workspace(judgement.call);
  if (refusal) refuse(judgement, Decider::workspace, std::move(*refusal));
  return !refusal;
}

/// Deny and ask rules hold for what a rewrite has kept of the requested commands, too.
Ruling rule_on(const PermissionGuard& guard, const Invocation& requested,
               const Judgement& judgement, const Decision& hooks) {
  Ruling ruling = guard.judge(judgement.call, hooks);
  if (!judgement.rewritten || ruling.action == Action::deny) return ruling;
  const auto kept = surviving_commands(requested, judgement.call);
  if (!kept) return ruling;
  std::optional<Ruling> by_rules = judge_by_rules(guard, *kept);
  if (!by_rules) return ruling;
  if (by_rules->action == Action::deny || ruling.action == Action::allow)
    return std::move(*by_rules);
  ruling.rules.insert(ruling.rules.end(), by_rules->rules.begin(), by_rules->rules.end());
  return ruling;
}

/// Names the subagent as the cause of a denial that its root would not have got.
void credit_definition(const RunContext& run, Judgement& judgement, const Decision& hooks) {
  const RunContext* root = &run;
  while (root->parent) root = root->parent;
  Ruling& ruling = judgement.ruling;
  if (ruling.action != Action::deny || judgement.rewritten ||
      root->guard.judge(judgement.call, hooks).action == Action::deny)
    return;
  ruling.decided_by = "agent:" + judgement.call.agent();
  ruling.decider = Decider::rule;
}

bool is_invalid(Judgement& judgement) {
  const std::string& problem = problem_with(judgement.call);
  if (!problem.empty()) refuse(judgement, Decider::validation, problem);
  return !problem.empty();
}

}  // namespace

Task<Invocation> prepare(const RunContext& run, const ToolCall& request,
                         std::string_view arguments) {
  CallOrigin origin{run.session.resources(), run.id_of(request), run.session.step()};
  std::optional<json::object> args = parse_object(arguments);
  const Tool* tool = tool_called(run.tools, request.name);
  if (tool && args) co_return co_await prepare_call(*tool, std::move(*args), std::move(origin));

  std::vector<std::string_view> names;
  for (const Tool& known : run.tools.all()) {
    if (!run.guard.hides(known.name())) names.emplace_back(known.name());
  }
  std::string problem =
      tool ? fmt::format(
                 "The arguments are not one valid JSON object: {}\nCall {} again with valid JSON.",
                 preview(run.hooks.redacted(head_of(arguments, 4096)), 200), request.name)
           : fmt::format("Unknown tool \"{}\". The tools are: {}.", preview(request.name),
                         fmt::join(names, ", "));
  co_return invalid_call(request.name, arguments_of(arguments), std::move(origin),
                         std::move(problem));
}

Task<Judgement> judge(const RunContext& run, Invocation call, const HookObserver& observer) {
  Judgement judgement{call};
  if (is_invalid(judgement)) co_return judgement;
  Decision decision = co_await run.hooks.execute_before_tool(judgement.call, observer);
  if (!absorb(judgement, decision)) co_return judgement;
  // Typing a call settles what the mode would ask, just as a hook's allowance does.
  const bool is_users = run.has_typed_calls && decision.action == Verdict::Action::proceed;
  if (is_users) decision = {.action = Verdict::Action::allow, .decided_by = "user"};
  judgement.ruling = rule_on(run.guard, call, judgement, decision);
  if (run.parent) credit_definition(run, judgement, decision);
  if (is_users && judgement.ruling.action == Action::allow)
    judgement.ruling.decider = Decider::approver;
  if (judgement.ruling.action != Action::ask) co_return judgement;

  Decision answer = co_await run.hooks.execute_permission_request(judgement.call, observer);
  if (answer.outcome == Outcome::skipped && !answer.substituted) answer.outcome = Outcome::denied;
  if (!absorb(judgement, answer)) co_return judgement;
  const bool allows = answer.action == Verdict::Action::allow;
  if (!allows && !answer.rewritten) co_return judgement;
  const Ruling second = rule_on(run.guard, call, judgement, answer);
  if (allows && second.action != Action::deny) {
    judgement.ruling = {Action::allow, answer.decided_by, {}, {}, Decider::hook};
  } else if (second.action != Action::allow && answer.rewritten) {
    judgement.ruling = second;
  }
  co_return judgement;
}

Task<> judge_approved(const RunContext& run, const Invocation& requested, Judgement& judgement,
                      const HookObserver& observer) {
  if (is_invalid(judgement)) co_return;
  std::string approved = judgement.hooks_question;
  Decision decision = co_await run.hooks.execute_before_approved_tool(judgement.call, observer);
  if (!absorb(judgement, decision)) co_return;
  judgement.hooks_question = std::move(approved);  // What a hook asks only now, nobody has seen.
  Ruling ruling = rule_on(run.guard, requested, judgement, decision);
  if (ruling.action == Action::deny) judgement.ruling = std::move(ruling);
}

}  // namespace tenter
