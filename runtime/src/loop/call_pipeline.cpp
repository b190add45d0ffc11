#include "loop/call_pipeline.hpp"

#include <fmt/format.h>

#include "async/cancellation.hpp"
#include "async/task_group.hpp"
#include "core/calls.hpp"
#include "core/tool_definition.hpp"
#include "process/output_capture.hpp"
#include "text/exception_text.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_overlapping_calls = 16;

CallResult not_run(Outcome outcome, std::string text, std::string decided_by = {}) {
  return {outcome, std::move(text), std::move(decided_by), false};
}

CallResult never_started() {
  return not_run(Outcome::cancelled, "The call was cancelled before it started.");
}

std::string fit_for_model(std::string text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) return to_utf8(std::move(text));
  OutputCapture capture{max_bytes};
  capture.append(text);
  return capture.text("To see more, ask the tool for less at a time.");
}

Task<Invocation> prepare(const RunContext& run, const ToolCall& request) {
  CallOrigin origin{run.session.id(), request.id, run.session.step()};
  std::optional<json::object> args = parse_object(request.arguments);
  const Tool* tool = run.tools.find(request.name);
  if (tool && args) co_return co_await prepare_call(*tool, std::move(*args), std::move(origin));

  std::vector<std::string_view> names;
  for (const Tool& known : run.tools.all()) names.emplace_back(known.name());
  std::string problem =
      tool ? fmt::format(
                 "The arguments are not one valid JSON object: {}\nCall {} again with valid JSON.",
                 preview(request.arguments, 200), request.name)
           : fmt::format("Unknown tool \"{}\". The tools are: {}.", preview(request.name),
                         fmt::join(names, ", "));
  if (!args) args = json::object{{"invalid_json", to_utf8(request.arguments)}};
  co_return invalid_call(request.name, std::move(*args), std::move(origin), std::move(problem));
}

/// One call on its way: validation, `before_tool`, permission, the tool, `after_tool`.
class CallPath {
 public:
  CallPath(const RunContext& run, std::size_t index, Invocation call,
           asio::cancellation_state state)
      : run_{run}, index_{index}, call_{std::move(call)}, cancellation_{state} {}

  /// Gives nothing if the approver deferred.
  Task<std::optional<CallResult>> decide_and_execute() {
    if (!open_call().question) run_.emit({.type = EventType::tool_started, .call = &call_});
    if (cancelled()) co_return never_started();
    if (!problem_with(call_).empty()) co_return not_run(Outcome::error, problem_with(call_));

    Decision decision = co_await run_.hooks.execute_before_tool(call_, observer());
    if (decision.rewritten) call_ = *decision.rewritten;
    if (decision.skipped()) {
      co_return not_run(decision.outcome, std::move(decision.text), std::move(decision.decided_by));
    }
    if (auto refusal = leaves_workspace(call_))
      co_return not_run(Outcome::error, std::move(*refusal));

    Ruling ruling = run_.guard.judge(call_, decision);
    if (ruling.action != Ruling::Action::deny) take_stored_answer(ruling);
    if (ruling.action == Ruling::Action::ask) co_await ask_approver(ruling);
    if (cancelled()) co_return never_started();
    if (ruling.action == Ruling::Action::ask) co_return std::nullopt;
    if (ruling.action == Ruling::Action::deny) {
      co_return not_run(Outcome::denied, "Permission denied. " + ruling.reason,
                        std::move(ruling.decided_by));
    }
    co_return co_await execute(std::move(ruling.decided_by));
  }

  Task<> record(CallResult result) {
    std::string raw = fit_for_model(std::exchange(result.text, {}), run_.limits.max_result_bytes);
    CallResult unchecked = result;
    unchecked.text = std::move(raw);
    result.text = co_await run_.hooks.execute_after_tool(call_, std::move(unchecked), observer());

    run_.emit({.type = EventType::tool_finished, .call = &call_, .call_result = &result});
    run_.session.budget.count_call(call_, result.outcome);
    run_.session.set_result(index_, std::move(result.text), result.outcome != Outcome::ok);
  }

 private:
  [[nodiscard]] bool cancelled() const { return is_cancelled(cancellation_); }
  [[nodiscard]] OpenCall& open_call() const { return run_.session.open_calls()[index_]; }

  [[nodiscard]] HookObserver observer() const {
    return [this](const HookReport& report) {
      if (report.error.empty()) return;
      run_.emit({.type = EventType::hook_failed, .call = &call_, .hook = &report});
    };
  }

  [[nodiscard]] bool was_asked_about() const {
    const auto& question = open_call().question;
    return question && question->args == call_.args();
  }

  void take_stored_answer(Ruling& ruling) {
    const auto answer = std::exchange(open_call().answer, std::nullopt);
    if (answer && was_asked_about()) apply(*answer, ruling);
  }

  Task<> ask_approver(Ruling& ruling) {
    if (!was_asked_about()) {
      run_.emit({.type = EventType::approval_requested, .text = ruling.reason, .call = &call_});
    }
    const ApprovalRequest request{call_, ruling.reason};
    Approval approval = Approval::defer();
    try {
      approval = co_await interruptible(run_.guard.approver()(request));
    } catch (...) {
      approval = cancelled()
                     ? Approval::deny("The run was cancelled.", "cancellation")
                     : Approval::deny("Asking for approval failed: " + current_exception_text());
    }
    if (approval.action() == Approval::Action::defer) {
      open_call().question = {call_.call_id(), call_.tool(), call_.args(), ruling.reason};
    } else {
      apply(approval, ruling);
    }
  }

  void apply(const Approval& approval, Ruling& ruling) const {
    run_.emit({.type = EventType::approval_resolved, .call = &call_, .approval = &approval});
    const bool allowed = approval.action() == Approval::Action::allow;
    ruling = {allowed ? Ruling::Action::allow : Ruling::Action::deny, approval.by(),
              approval.reason().empty()
                  ? "The user declined this call. Try another way, or ask them."
                  : approval.reason()};
  }

  Task<CallResult> execute(std::string decided_by) const {
    const auto start = Clock::now();
    ToolResult output = co_await execute_call(call_);
    CallResult result{output.is_error ? Outcome::error : Outcome::ok, std::move(output.text),
                      std::move(decided_by), true, Clock::now() - start};
    if (output.is_error && cancelled()) {
      result.outcome = Outcome::cancelled;
      result.text = "The call was cancelled while it ran, and may have done part of its work.";
    }
    co_return result;
  }

  const RunContext& run_;
  std::size_t index_;
  Invocation call_;
  asio::cancellation_state cancellation_;
};

Task<> settle_call(const RunContext& run, std::size_t index, bool& deferred) {
  Invocation call = co_await prepare(run, run.session.requested_call(index));
  CallPath path{run, index, std::move(call), co_await asio::this_coro::cancellation_state};
  if (auto result = co_await path.decide_and_execute()) {
    co_await path.record(std::move(*result));
  } else {
    deferred = true;
  }
}

bool is_read_only(const RunContext& run, const ToolCall& request) {
  const Tool* tool = run.tools.find(request.name);
  return tool && detail::ToolDefinition::of(*tool).options.read_only;
}

}  // namespace

Task<bool> settle_open_calls(const RunContext& run) {
  TaskGroup group{co_await asio::this_coro::executor};
  bool deferred = false;
  bool only_reads_running = true;
  for (std::size_t index = 0; index < run.session.open_calls().size(); ++index) {
    if (run.session.open_calls()[index].result) continue;
    const bool reads = is_read_only(run, run.session.requested_call(index));
    co_await group.join(reads && only_reads_running ? max_overlapping_calls - 1 : 0);
    if (deferred) break;
    group.spawn(settle_call(run, index, deferred));
    only_reads_running = reads;
  }
  co_await group.join();
  co_return run.session.close_calls();
}

}  // namespace tenter
