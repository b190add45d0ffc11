#include "loop/fetch_call.hpp"

#include "core/calls.hpp"
#include "loop/connection_gate.hpp"
#include "loop/live_questions.hpp"

namespace tenter {

Task<ToolResult> execute_fetch(RunContext& run, std::size_t index, Invocation call, Decider decider,
                               std::string decided_by) {
  const auto questions = std::make_shared<LiveQuestions>(run, index);
  const bool was_looked_at = decider == Decider::approver || decider == Decider::hook;
  const auto context = std::make_shared<CommandContext>();
  context->gate =
      connection_gate_for(run, call, Fetch{questions, was_looked_at ? std::move(decided_by) : ""});
  set_command_context(call, context);
  ToolResult result = co_await execute_call(call);
  co_await questions->close();
  co_return result;
}

}  // namespace tenter
