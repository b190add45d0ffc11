#include "loop/question.hpp"

#include <boost/json/parse.hpp>

#include <tenter/io/strings.hpp>
#include <tenter/runtime/ask_user.hpp>

#include "core/standard_names.hpp"
#include "core/tool_definition.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

Task<ToolResult> refuse_outside_run() {
  co_return ToolResult::error("There is nobody to ask.");
}

Tool make_question_tool() {
  detail::ToolDefinition definition = detail::ToolDefinition::of(
      Tool{std::string{question_tool},
           "Asks the user, and waits for the answer. Use it only for a choice that is theirs to "
           "make. They can also answer in their own words.",
           json::parse(R"({"type":"object","properties":{
             "question":{"type":"string","minLength":1,"maxLength":10000},
             "options":{"type":"array","items":{"type":"string","minLength":1,"maxLength":1000},
               "maxItems":20}},"required":["question"]})"),
           [](const Invocation& /*call*/) { return refuse_outside_run(); },
           {.read_only = true}});
  definition.asks_user = true;
  return detail::ToolDefinition::tool_of(std::move(definition));
}

bool is_question(const RunContext& run, const Invocation& call) {
  if (call.tool() != question_tool) return false;
  const Tool* tool = run.tools.find(question_tool);
  return tool && detail::ToolDefinition::of(*tool).asks_user;
}

}  // namespace

Tool ask_user_tool() {
  static const Tool tool = make_question_tool();
  return tool;
}

void ask_if_question(const RunContext& run, Judgement& judgement) {
  Ruling& ruling = judgement.ruling;
  if (ruling.action != Ruling::Action::deny && is_question(run, judgement.call))
    ruling = {Ruling::Action::ask, ruling.decided_by,
              std::string{judgement.call.string_arg("question")}};
}

void describe_asker(const RunContext& run, ApprovalRequest& request) {
  request.agent = request.call.agent();
  request.is_question = is_question(run, request.call);
  const json::array* options = array_in(request.call.args(), "options");
  if (!request.is_question || !options) return;
  for (const json::value& option : *options) request.options.emplace_back(option.as_string());
}

std::optional<CallResult> result_of_question(const RunContext& run, const Judgement& judgement,
                                             const OpenCall& call) {
  if (!call.answer || judgement.ruling.decider != Decider::approver ||
      !is_question(run, judgement.call))
    return std::nullopt;
  const record::Answered& answer = *call.answer;
  CallResult result{.decided_by = answer.by, .decider = Decider::approver};
  if (answer.allowed && !trimmed(answer.reason).empty()) {
    result.text = "The user answered: " + answer.reason;
    return result;
  }
  result.outcome = answer.allowed ? Outcome::error : Outcome::denied;
  result.text = "The user gave no answer. ";
  result.text +=
      trimmed(answer.reason).empty() ? "Decide yourself, and say what you assumed." : answer.reason;
  return result;
}

}  // namespace tenter
