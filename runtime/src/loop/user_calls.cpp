#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/random.hpp>
#include <tenter/io/text.hpp>
#include <tenter/runtime/run_agent.hpp>

#include "instructions/instructions.hpp"
#include "loop/batch.hpp"
#include "loop/landed_changes.hpp"
#include "run/run_spans.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

/// The record's text has a line for each call, which is how the model is told of it.
Task<record::Replied> record_of(const RunContext& run, std::vector<UserCall> calls) {
  Message message{.role = Role::assistant};
  for (UserCall& call : calls)
    message.calls.push_back(
        {"call_" + random_id(12), std::move(call.tool), json::serialize(call.args)});
  record::Replied replied{.by_user = true, .is_typed = run.has_typed_calls};
  if (run.hooks.redacts()) replied.redacted_args = co_await run.redact(message);
  const auto shared = std::make_shared<Message>(std::move(message));
  replied.message = shared;
  for (std::size_t index = 0; index < shared->calls.size(); ++index)
    append_line(shared->text,
                printable_line(shared->calls[index].name) + ' ' + replied.shown_args(index));
  co_return replied;
}

Task<Ending> make_calls(RunContext& run, std::vector<UserCall> calls) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  Session& session = run.session;
  if (run.snapshots && !session.workspace().empty()) co_await recover_workspace(run);
  // A new prompt is what cancels the calls that an earlier run has left open.
  session.add_prompt({});
  while (!run.state.open_calls.empty()) co_await settle_open_calls(run);
  session.discard_prompt();

  if (std::ranges::any_of(calls, [&](const UserCall& call) { return !run.tools.find(call.tool); }))
    co_await run.refresh_tools();
  session.add(co_await record_of(run, std::move(calls)));
  do {
    co_await settle_open_calls(run);
  } while (!run.state.open_calls.empty() && (is_cancelled(caller) || session.halt()));

  if (is_cancelled(caller)) co_return Ending{EndReason::cancelled};
  if (session.halt()) co_return run.halted();
  co_return Ending{run.state.open_calls.empty() ? EndReason::answered : EndReason::approval};
}

Task<RunResult> run_for_user(Session& session, std::vector<UserCall> calls, CallSource source,
                             ToolSet tools, RunOptions options) {
  const Session::Use use{session};
  RunContext run{session, with_skill_tool(std::move(tools), options), options};
  run.announced = true;
  run.has_typed_calls = source == CallSource::typed;
  const bool are_for_prompt =
      source == CallSource::file && !session.queued_prompt().value_or("").empty();

  session.resources()->begin_run();
  record_run_start(run, run.state.is_in_run);
  std::optional<Ending> refusal;
  if (!std::exchange(session.resources()->has_started, true))
    co_await run.fire(Timing::session_start, run.state.history.empty() ? "startup" : "resume");
  if (are_for_prompt) refusal = co_await run.check_prompt();
  std::optional<std::string> prompt = session.queued_prompt();
  Images images = session.queued_images();
  Ending ending = refusal.value_or(Ending{});
  try {
    if (!refusal) ending = co_await make_calls(run, std::move(calls));
  } catch (...) {
    ending = {EndReason::error, current_exception_text()};
  }
  session.discard_prompt();
  if (prompt && (!are_for_prompt || ending.reason == EndReason::answered)) {
    session.add_prompt(std::move(*prompt), std::move(images));
    session.is_prompt_checked = are_for_prompt;
  }
  if (session.background()) co_await settle_background(run, options.keeps_background_commands);
  session.add(record::RunFinished{
      .status = status_of(ending.reason), .error = ending.error, .reason = ending.reason});
  if (!co_await session.commit()) ending = {EndReason::journal_error, session.failure()};
  RunResult result{.session_id = session.id(),
                   .status = status_of(ending.reason),
                   .error = std::move(ending.error),
                   .reason = ending.reason};
  end_run_span(run, result);
  co_return result;
}

}  // namespace

Task<RunResult> run_calls(AgentState& state, std::vector<UserCall> calls, CallSource source,
                          ToolSet tools, RunOptions options) {
  if (calls.empty()) throw std::invalid_argument{"run_calls needs at least one call"};
  return shielded(run_for_user(Session::of(state), std::move(calls), source, std::move(tools),
                               std::move(options)));
}

}  // namespace tenter
