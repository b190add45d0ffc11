#include <stdexcept>

#include <tenter/runtime/run_agent.hpp>

#include "async/cancellation.hpp"
#include "core/tool_definition.hpp"
#include "loop/call_pipeline.hpp"
#include "retry/retry.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

constexpr std::string_view cut_off_advice =
    "Your reply reached the output limit in the middle of a tool call, so that call did not run. "
    "Make smaller calls, for example by writing a file in parts.";

struct Ending {
  RunStatus status;
  std::string error;
};

std::unique_ptr<Conversation> open_conversation(Model& model, const ToolSet& tools,
                                                std::string_view system_prompt) {
  std::vector<ToolSpec> specs;
  for (const Tool& tool : tools.all()) {
    const auto& definition = detail::ToolDefinition::of(tool);
    specs.push_back({definition.name, definition.description, definition.schema_text});
  }
  return model.open({system_prompt, specs});
}

class Run final : private RetryListener {
 public:
  Run(RunContext context, asio::cancellation_state cancellation)
      : run_{std::move(context)}, session_{run_.session}, cancellation_{cancellation} {
    if (std::exchange(session_.running, true)) {
      throw std::logic_error{"another run is using this AgentState; wait for it to end"};
    }
    if (session_.open_calls().empty()) session_.budget = {};
  }

  Task<RunResult> execute(Model& model, std::string system_prompt) {
    run_.emit({.type = EventType::run_started});
    Ending ending{RunStatus::cancelled};
    try {
      conversation_ = open_conversation(model, run_.tools, std::exchange(system_prompt, {}));
      ending = co_await loop();
    } catch (const ModelError& error) {
      count_failed_attempt(error);
      if (error.partial) partial_text_ = error.partial->message.text;
      if (!cancelled()) ending = {RunStatus::failed, to_utf8(error.what())};
    } catch (...) {
      if (!cancelled()) ending = {RunStatus::failed, current_exception_text()};
    }
    session_.running = false;
    RunResult result{session_.id(),           ending.status,           last_text(),
                     session_.budget.steps(), session_.budget.usage(), std::move(ending.error)};
    run_.emit({.type = EventType::run_finished, .result = &result});
    co_return result;
  }

 private:
  [[nodiscard]] bool cancelled() const { return is_cancelled(cancellation_); }

  Task<Ending> loop() {
    while (!session_.is_answered()) {
      if (!session_.open_calls().empty()) {
        const bool settled = co_await settle_open_calls(run_);
        if (!settled && !cancelled()) co_return Ending{RunStatus::waiting};
      } else if (cancelled()) {
        co_return Ending{RunStatus::cancelled};
      } else if (auto limit = session_.budget.exhausted(run_.limits)) {
        co_return Ending{RunStatus::limit, std::move(*limit)};
      } else {
        co_await ask_model();
      }
    }
    co_return ending_of_answer();
  }

  Task<> ask_model() {
    Reply reply = co_await interruptible(
        reply_with_retries(*conversation_, session_.history(), *this, run_.limits.max_retries));
    stop_ = reply.stop;
    session_.budget.count_reply(reply, session_.size());
    session_.add_reply(std::move(reply.message));
    run_.emit({.type = EventType::message,
               .step = session_.step(),
               .message = &session_.history().back(),
               .usage = reply.usage ? &*reply.usage : nullptr});
    // Without results to answer, the model would not know that its call is missing.
    if (reply.call_cut_off && session_.is_answered())
      session_.add_prompt(std::string{cut_off_advice});
  }

  [[nodiscard]] Ending ending_of_answer() const {
    if (stop_ == StopReason::length) {
      return {RunStatus::limit,
              "the model's output limit cut off its answer; raise that limit on the server, or ask "
              "for less at once"};
    }
    if (stop_ == StopReason::filtered) {
      return {RunStatus::failed,
              "the provider's content filter stopped the reply; reword the task"};
    }
    return {RunStatus::completed};
  }

  [[nodiscard]] std::string last_text() const {
    if (!partial_text_.empty()) return partial_text_;
    const bool has_reply = session_.budget.steps() > 0 || session_.is_answered();
    const auto& history = session_.history();
    return has_reply ? std::ranges::find(history.rbegin(), history.rend(), Role::assistant,
                                         &Message::role)
                           ->text
                     : "";
  }

  void count_failed_attempt(const ModelError& error) {
    if (error.partial && error.partial->usage) session_.budget.count_usage(*error.partial->usage);
  }

  void on_text(std::string_view delta) override {
    run_.emit({.type = EventType::text_delta, .step = session_.step() + 1, .text = delta});
  }

  void on_reasoning(std::string_view delta) override {
    run_.emit({.type = EventType::reasoning_delta, .step = session_.step() + 1, .text = delta});
  }

  void on_retry(int attempt, Duration delay, const ModelError& error) override {
    count_failed_attempt(error);
    run_.emit({.type = EventType::retry,
               .step = session_.step() + 1,
               .text = error.what(),
               .attempt = attempt,
               .delay = delay});
  }

  RunContext run_;
  Session& session_;
  asio::cancellation_state cancellation_;
  std::unique_ptr<Conversation> conversation_;
  StopReason stop_ = StopReason::end;
  std::string partial_text_;
};

Task<RunResult> start_run(Session& session, Model& model, ToolSet tools, RunOptions options) {
  static const PermissionGuard unrestricted{PermissionMode::bypass};
  RunContext context{session,
                     std::move(tools),
                     options.hook_manager ? *options.hook_manager : HookManager{},
                     options.permission_guard ? *options.permission_guard : unrestricted,
                     options.emitter,
                     options.limits};
  Run run{std::move(context), co_await asio::this_coro::cancellation_state};
  co_return co_await run.execute(model, std::move(options.system_prompt));
}

}  // namespace

Task<RunResult> run_agent(AgentState& state, Model& model, ToolSet tools, RunOptions options) {
  return shielded(start_run(Session::of(state), model, std::move(tools), std::move(options)));
}

}  // namespace tenter
