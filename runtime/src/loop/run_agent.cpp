#include <stdexcept>

#include <spdlog/spdlog.h>

#include <tenter/runtime/run_agent.hpp>

#include "async/cancellation.hpp"
#include "async/clock.hpp"
#include "instructions/instructions.hpp"
#include "loop/batch.hpp"
#include "loop/model_line.hpp"
#include "text/exception_text.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

Ending ending_of_answer(StopReason stop) {
  if (stop == StopReason::length) {
    return {RunStatus::limit,
            "the model's output limit cut off its answer; raise that limit, or ask "
            "for less at once"};
  }
  if (stop == StopReason::filtered) {
    return {RunStatus::failed, "the provider's content filter stopped the reply; reword the task"};
  }
  return {RunStatus::completed};
}

/// Marks a session as in use while it lives.
class Occupation {
 public:
  explicit Occupation(Session& session) : session_{session} {
    if (std::exchange(session.running, true))
      throw std::logic_error{"another run is using this AgentState; wait for it to end"};
  }
  Occupation(const Occupation&) = delete;
  Occupation& operator=(const Occupation&) = delete;
  ~Occupation() { session_.running = false; }

 private:
  Session& session_;
};

class Run {
 public:
  Run(Session& session, ToolSet tools, RunOptions& options, asio::cancellation_state cancellation)
      : occupation_{std::in_place, session},
        run_{session, with_skill_tool(std::move(tools), options), options},
        session_{session},
        options_{options},
        cancellation_{cancellation} {
    const bool goes_on = !session_.open_calls().empty() && !session_.open_calls_are_stale();
    if (!goes_on && !session_.supervisor) session_.budget = {};
  }

  Task<RunResult> execute(Model& model) {
    const bool has_work = !session_.is_settled();
    std::optional<Ending> refusal;
    if (has_work) {
      session_.add(record::RunStarted{});
      refusal = co_await admit();
    }
    co_await session_.commit();
    run_.announce();
    if (has_work) {
      Ending ending = refusal.value_or(Ending{});
      if (!refusal) ending = co_await guarded_loop(model);
      session_.add(record::RunFinished{ending.status, session_.budget.steps(),
                                       session_.budget.usage(), std::move(ending.error)});
      co_await session_.commit();
    }
    occupation_.reset();
    RunResult result = stored_result();
    run_.emit({.type = EventType::run_finished, .result = &result});
    co_return result;
  }

 private:
  [[nodiscard]] bool cancelled() const { return is_cancelled(cancellation_); }

  [[nodiscard]] bool listens(Timing timing) const { return run_.hooks.has_hooks(timing); }

  [[nodiscard]] std::optional<Ending> halted() const {
    if (!run_.halt) return std::nullopt;
    const auto& [hook, reason] = *run_.halt;
    return Ending{RunStatus::limit, fmt::format("the hook \"{}\" ended the run{}{}", hook,
                                                reason.empty() ? "" : ": ", reason)};
  }

  /// Puts the prompt past the hooks, before anything has stored it.
  Task<std::optional<Ending>> admit() {
    if (const Supervisor* host = session_.supervisor; host && host->ends_at_once) {
      const bool is_new = session_.queued_prompt().has_value();
      session_.discard_prompt();
      co_return is_new ? host->ending : std::nullopt;
    }
    if (!std::exchange(session_.started, true) && listens(Timing::session_start))
      co_await run_.fire(Timing::session_start, session_.history().empty() ? "startup" : "resume");
    if (run_.halt) co_return halted();

    if (session_.queued_prompt() && listens(Timing::user_prompt_submit)) {
      const SessionDecision decision =
          co_await run_.fire(Timing::user_prompt_submit, {}, *session_.queued_prompt());
      if (cancelled()) co_return Ending{RunStatus::cancelled};
      if (!decision.blocked_by.empty()) {
        session_.discard_prompt();
        co_return Ending{RunStatus::limit,
                         to_utf8(fmt::format("the hook \"{}\" discarded the prompt: {}",
                                             decision.blocked_by, decision.reason))};
      }
    }
    if (!session_.queued_prompt() && session_.history().empty())
      co_return Ending{RunStatus::failed, "the session has no prompt; give it one"};
    brief_on_skills(session_, options_);
    if (session_.queued_prompt() && session_.open_calls().empty()) session_.deliver_prompts();
    co_return std::nullopt;
  }

  Task<Ending> guarded_loop(Model& model) {
    std::string failure;
    try {
      co_await run_.refresh_tools();
      ModelLine line{run_, model, options_.context_manager,
                     take_system_prompt(options_, run_.guard)};
      co_return co_await loop(line);
    } catch (const ModelError& error) {
      if (error.partial) partial_text_ = error.partial->message.text;
      failure = to_utf8(error.what());
    } catch (...) {
      failure = current_exception_text();
    }
    if (cancelled()) co_return Ending{RunStatus::cancelled};
    co_return Ending{RunStatus::failed, std::move(failure)};
  }

  Task<Ending> loop(ModelLine& line) {
    while (true) {
      if (!session_.open_calls().empty()) {
        co_await settle_open_calls(run_);
        if (!session_.open_calls().empty() && !cancelled() && !run_.halt)
          co_return Ending{RunStatus::waiting};
        continue;
      }
      if (has_steering()) co_await take_steering();
      if (run_.halt) co_return *halted();
      if (session_.is_answered() && !session_.queued_prompt()) {
        if (auto ending = co_await accept_answer()) co_return *ending;
      }
      if (run_.server_tools && co_await run_.refresh_tools()) line.declare_tools();
      if (auto ending = co_await prepare_request()) co_return *ending;
      const auto asked = Clock::now();
      if (auto reply = co_await line.ask())
        co_await accept_reply(std::move(*reply), Clock::now() - asked);
    }
  }

  /// What a run that is about to end leaves alone gets a run of its own.
  [[nodiscard]] bool has_steering() const {
    const Supervisor* host = session_.supervisor;
    return host && !host->steering.empty() && !host->ending && !cancelled() && !run_.halt &&
           !session_.budget.exhausted(run_.limits);
  }

  Task<> take_steering() {
    auto& letters = session_.supervisor->steering;
    for (; has_steering(); letters.pop_front()) {
      const SessionDecision decision =
          co_await run_.fire(Timing::user_prompt_submit, {}, letters.front().text);
      if (cancelled() || run_.halt) break;
      session_.add(record::Took{letters.front().number});
      if (decision.blocked_by.empty()) session_.add_prompt(std::move(letters.front().text));
    }
    brief_on_skills(session_, options_);
    if (run_.halt) session_.deliver_prompts();
  }

  /// Stores what the model is about to be told. Gives nothing if it may be asked.
  Task<std::optional<Ending>> prepare_request() {
    if (run_.folder_rules.has_unread()) co_await run_.folder_rules.brief(session_);
    auto limit = session_.budget.exhausted(run_.limits);
    if (!limit && listens(Timing::before_model)) co_await run_.fire(Timing::before_model);
    session_.deliver_prompts();
    if (!co_await session_.commit()) co_return Ending{RunStatus::failed};
    if (cancelled()) co_return Ending{RunStatus::cancelled};
    if (session_.supervisor && session_.supervisor->ending) co_return session_.supervisor->ending;
    if (limit) co_return Ending{RunStatus::limit, std::move(*limit)};
    co_return std::nullopt;
  }

  /// Gives nothing if a hook sends the model back to work.
  Task<std::optional<Ending>> accept_answer() {
    Ending ending = ending_of_answer(session_.stop());
    if (ending.status != RunStatus::completed || !listens(Timing::stop)) co_return ending;

    const SessionDecision decision =
        co_await run_.fire(Timing::stop, {}, session_.history().back()->text);
    if (cancelled()) co_return Ending{RunStatus::cancelled};
    if (run_.halt) co_return halted();
    if (decision.blocked_by.empty()) co_return ending;
    if (session_.budget.continuations++ >= run_.limits.max_continuations) {
      spdlog::warn("hook {} still objects, but the model has been sent back {} times: {}",
                   printable_line(decision.blocked_by), run_.limits.max_continuations,
                   printable_line(preview(decision.reason, 200)));
      co_return ending;
    }
    append_line(session_.link()->notes,
                to_utf8("A check that runs when you finish says:\n" + decision.reason));
    co_return std::nullopt;
  }

  Task<> accept_reply(Reply reply, Duration latency) {
    session_.budget.count_reply(reply, session_.window().bytes());
    reply.message.role = Role::assistant;
    const auto message = std::make_shared<const Message>(std::move(reply.message));
    record::Replied replied{message, reply.stop, reply.usage, reply.call_cut_off};
    if (run_.hooks.redacts()) replied.redacted_args = co_await run_.redact(*message);
    session_.add(std::move(replied));
    co_await session_.commit();
    run_.emit({.type = EventType::message,
               .step = session_.step(),
               .message = message.get(),
               .usage = reply.usage ? &*reply.usage : nullptr,
               .delay = latency});
    if (listens(Timing::after_model)) co_await run_.fire(Timing::after_model, {}, message->text);
  }

  [[nodiscard]] RunResult stored_result() const {
    RunResult result = session_.last_result();
    if (!partial_text_.empty()) result.text = partial_text_;
    if (!session_.failure().empty()) {
      result.status = RunStatus::failed;
      result.error = "the run stopped, because it could not be recorded: " + session_.failure();
    }
    return result;
  }

  std::optional<Occupation> occupation_;
  RunContext run_;
  Session& session_;
  RunOptions& options_;
  asio::cancellation_state cancellation_;
  std::string partial_text_;
};

Task<RunResult> start_run(Session& session, Model& model, ToolSet tools, RunOptions options) {
  Run run{session, std::move(tools), options, co_await asio::this_coro::cancellation_state};
  co_return co_await run.execute(model);
}

Task<bool> compact_on_request(Session& session, Model& model, ToolSet tools, RunOptions options,
                              std::string instructions) {
  const Occupation occupation{session};
  if (!session.open_calls().empty()) co_return false;
  RunContext run{session, with_skill_tool(std::move(tools), options), options};
  run.announced = true;
  co_await run.refresh_tools();
  const ContextManager usual;
  ModelLine line{run, model, options.context_manager ? options.context_manager : &usual,
                 take_system_prompt(options, run.guard)};
  co_return co_await line.compact(to_utf8(std::move(instructions)));
}

Task<> run_end_hooks(Session& session, RunOptions options, std::string reason) {
  const Occupation occupation{session};
  if (std::exchange(session.started, false)) {
    RunContext run{session, {}, options};
    run.announced = true;
    co_await run.fire(Timing::session_end, std::move(reason));
    co_await session.commit();
  }
}

}  // namespace

Task<bool> compact(AgentState& state, Model& model, ToolSet tools, RunOptions options,
                   std::string instructions) {
  return shielded(compact_on_request(Session::of(state), model, std::move(tools),
                                     std::move(options), std::move(instructions)));
}

Task<> end_session(AgentState& state, RunOptions options, std::string reason) {
  return shielded(run_end_hooks(Session::of(state), std::move(options), std::move(reason)));
}

Task<RunResult> run_agent(AgentState& state, Model& model, ToolSet tools, RunOptions options) {
  return shielded(start_run(Session::of(state), model, std::move(tools), std::move(options)));
}

}  // namespace tenter
