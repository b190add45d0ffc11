#include <stdexcept>

#include <tenter/runtime/run_agent.hpp>

#include "async/cancellation.hpp"
#include "core/tool_definition.hpp"
#include "loop/batch.hpp"
#include "retry/retry.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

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

Ending ending_of_answer(StopReason stop) {
  if (stop == StopReason::length) {
    return {RunStatus::limit,
            "the model's output limit cut off its answer; raise that limit on the server, or ask "
            "for less at once"};
  }
  if (stop == StopReason::filtered) {
    return {RunStatus::failed, "the provider's content filter stopped the reply; reword the task"};
  }
  return {RunStatus::completed};
}

class Run final : private RetryListener {
 public:
  Run(RunContext context, asio::cancellation_state cancellation)
      : run_{std::move(context)}, session_{run_.session}, cancellation_{cancellation} {
    if (std::exchange(session_.running, true)) {
      throw std::logic_error{"another run is using this AgentState; wait for it to end"};
    }
    if (session_.open_calls().empty() || session_.open_calls_are_stale()) session_.budget = {};
  }

  Task<RunResult> execute(Model& model, std::string system_prompt) {
    const bool has_work = !session_.is_answered() || !session_.ending();
    if (has_work) session_.add(record::RunStarted{});
    co_await session_.commit();
    run_.emit({.type = EventType::run_started});
    if (has_work) {
      Ending ending = co_await guarded_loop(model, std::move(system_prompt));
      session_.add(record::RunFinished{ending.status, session_.budget.steps(),
                                       session_.budget.usage(), std::move(ending.error)});
      co_await session_.commit();
    }
    session_.running = false;
    RunResult result = stored_result();
    run_.emit({.type = EventType::run_finished, .result = &result});
    co_return result;
  }

 private:
  [[nodiscard]] bool cancelled() const { return is_cancelled(cancellation_); }

  Task<Ending> guarded_loop(Model& model, std::string system_prompt) {
    std::string failure;
    try {
      conversation_ = open_conversation(model, run_.tools, std::exchange(system_prompt, {}));
      co_return co_await loop();
    } catch (const ModelError& error) {
      count_failed_attempt(error);
      if (error.partial) partial_text_ = error.partial->message.text;
      failure = to_utf8(error.what());
    } catch (...) {
      failure = current_exception_text();
    }
    if (cancelled()) co_return Ending{RunStatus::cancelled};
    co_return Ending{RunStatus::failed, std::move(failure)};
  }

  Task<Ending> loop() {
    while (!session_.is_answered()) {
      if (!session_.open_calls().empty()) {
        co_await settle_open_calls(run_);
        if (!session_.open_calls().empty() && !cancelled()) co_return Ending{RunStatus::waiting};
        continue;
      }
      session_.deliver_prompts();
      if (!co_await session_.commit()) co_return Ending{RunStatus::failed};
      if (cancelled()) co_return Ending{RunStatus::cancelled};
      if (auto limit = session_.budget.exhausted(run_.limits))
        co_return Ending{RunStatus::limit, std::move(*limit)};
      co_await ask_model();
    }
    co_return ending_of_answer(session_.stop());
  }

  Task<> ask_model() {
    Reply reply = co_await interruptible(
        reply_with_retries(*conversation_, session_.history(), *this, run_.limits.max_retries));
    session_.budget.count_reply(reply, session_.size());
    reply.message.role = Role::assistant;
    const auto message = std::make_shared<const Message>(std::move(reply.message));
    session_.add(record::Replied{message, reply.stop, reply.usage, reply.call_cut_off});
    co_await session_.commit();
    run_.emit({.type = EventType::message,
               .step = session_.step(),
               .message = message.get(),
               .usage = reply.usage ? &*reply.usage : nullptr});
  }

  [[nodiscard]] RunResult stored_result() const {
    const record::RunFinished& ending = session_.ending().value();
    RunResult result{session_.id(), ending.status, partial_text_,
                     ending.steps,  ending.usage,  ending.error};
    if (result.text.empty() && (ending.steps > 0 || session_.is_answered())) {
      const auto& history = session_.history();
      result.text =
          (*std::ranges::find(history.rbegin(), history.rend(), Role::assistant, &Message::role))
              ->text;
    }
    if (!session_.failure().empty()) {
      result.status = RunStatus::failed;
      result.error = "the run stopped, because it could not be recorded: " + session_.failure();
    }
    return result;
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
  std::string partial_text_;
};

Task<RunResult> start_run(Session& session, Model& model, ToolSet tools, RunOptions options) {
  static const PermissionGuard unrestricted{PermissionMode::bypass};
  RunContext context{session,
                     std::move(tools),
                     options.hook_manager ? *options.hook_manager : HookManager{},
                     options.permission_guard ? *options.permission_guard : unrestricted,
                     options.emitter,
                     options.snapshots,
                     options.limits};
  Run run{std::move(context), co_await asio::this_coro::cancellation_state};
  co_return co_await run.execute(model, std::move(options.system_prompt));
}

}  // namespace

Task<RunResult> run_agent(AgentState& state, Model& model, ToolSet tools, RunOptions options) {
  return shielded(start_run(Session::of(state), model, std::move(tools), std::move(options)));
}

}  // namespace tenter
