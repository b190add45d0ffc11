#include <stdexcept>

#include <tenter/io/cancellation.hpp>
#include <tenter/runtime/run_agent.hpp>

#include "async/clock.hpp"
#include "async/scope_exit.hpp"
#include "instructions/instructions.hpp"
#include "loop/batch.hpp"
#include "loop/child_run.hpp"
#include "loop/landed_changes.hpp"
#include "loop/model_requests.hpp"
#include "loop/structured_output.hpp"
#include "run/private_causes.hpp"
#include "run/run_spans.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

Ending ending_of_answer(StopReason stop) {
  if (stop == StopReason::length) {
    return {EndReason::output_limit,
            "the model's output limit cut off its answer; raise that limit, or ask "
            "for less at once"};
  }
  if (stop == StopReason::filtered) {
    return {EndReason::content_filter,
            "the provider's content filter stopped the reply; reword the task"};
  }
  return {stop == StopReason::refusal ? EndReason::refused : EndReason::answered};
}

class Run {
 public:
  Run(Session& session, ToolSet tools, RunOptions& options, asio::cancellation_state cancellation,
      const RunContext* parent = nullptr)
      : use_{std::in_place, session},
        run_{std::in_place, session, with_skill_tool(std::move(tools), options), options, parent},
        session_{session},
        state_{session.state()},
        options_{options},
        cancellation_{cancellation} {}

  Task<RunResult> execute(Model& model) {
    const bool has_work = !session_.is_settled();
    const bool owes_reply_hooks = state_.has_just_replied && !session_.has_moved_on();
    std::optional<Ending> refusal;
    if (has_work) {
      if (!state_.is_in_run || session_.has_moved_on()) session_.resources()->begin_run();
      record_run_start(*run_, state_.is_in_run && session_.has_moved_on());
      refusal = co_await admit();
    }
    co_await session_.commit();
    run_->announce();
    if (has_work) {
      Ending ending = refusal.value_or(Ending{});
      if (!refusal && owes_reply_hooks) co_await fire_after_model();
      if (!refusal) ending = co_await guarded_loop(model);
      if (session_.background()) co_await settle_background(*run_, keeps_background_after(ending));
      const Budget& budget = state_.run.budget;
      session_.add(record::RunFinished{
          status_of(ending.reason), budget.steps, budget.usage, std::move(ending.error),
          ending.reason,
          ending.reason <= EndReason::max_continuations ? std::move(output_) : std::nullopt});
      if (co_await session_.commit() && ending.reason == EndReason::approval)
        co_await run_->send_notifications();
    }
    co_return finish();
  }

 private:
  /// A listener to `run_finished` may use the session again.
  RunResult finish() {
    RunResult result = stored_result();
    end_run_span(*run_, result);
    const EventEmitter* emitter = session_.is_child() ? nullptr : run_->emitter;
    run_.reset();
    use_.reset();
    if (emitter) {
      emitter->emit(
          {.type = EventType::run_finished, .session_id = result.session_id, .result = &result});
    }
    return result;
  }

  [[nodiscard]] bool cancelled() const { return is_cancelled(cancellation_); }

  [[nodiscard]] bool keeps_background_after(const Ending& ending) const {
    if (session_.is_child() && ending.reason != EndReason::approval) return false;
    return session_.control ? ending.reason == EndReason::approval
                            : options_.keeps_background_commands;
  }

  [[nodiscard]] bool is_halted() const { return session_.halt().has_value(); }

  [[nodiscard]] bool listens(Timing timing) const { return run_->hooks.has_hooks(timing); }

  /// Puts the prompt past the hooks, before anything has stored it.
  Task<std::optional<Ending>> admit() {
    if (const RunControl* host = session_.control; host && host->ends_at_once) {
      const bool is_new = session_.queued_prompt().has_value();
      session_.discard_prompt();
      co_return is_new ? host->ending : std::nullopt;
    }
    if (session_.is_child()) co_return co_await admit_child();
    if (!std::exchange(session_.resources()->has_started, true) && listens(Timing::session_start))
      co_await run_->fire(Timing::session_start, state_.history.empty() ? "startup" : "resume");
    // Open calls must first get their results.
    if (is_halted() && state_.open_calls.empty()) co_return run_->halted();

    if (session_.queued_prompt() && listens(Timing::user_prompt_submit)) {
      if (auto ending = co_await run_->check_prompt()) co_return ending;
    }
    if (!session_.queued_prompt() && state_.history.empty())
      co_return Ending{EndReason::error, "the session has no prompt; give it one"};
    brief_on_skills(session_, options_);
    if (session_.queued_prompt() && state_.open_calls.empty()) session_.deliver_prompts();
    co_return std::nullopt;
  }

  /// Its task is a model's and not the user's, so it meets no prompt hooks and selects no skill.
  Task<std::optional<Ending>> admit_child() {
    if (session_.queued_prompt() && listens(Timing::subagent_start))
      co_await run_->fire(Timing::subagent_start, agent_name(), *session_.queued_prompt());
    if (session_.queued_prompt()) session_.deliver_prompts();
    co_return std::nullopt;
  }

  [[nodiscard]] const std::string& agent_name() const {
    return agent_of(session_.resources().get());
  }

  Task<Ending> guarded_loop(Model& model) {
    Ending failure;
    try {
      if (options_.snapshots && !session_.workspace().empty() && !session_.is_child())
        co_await recover_workspace(*run_);
      co_await run_->refresh_tools();
      run_->hooks.warn_of_unmatched(run_->tools);
      // A child's has the rules and the skills from its parent's.
      std::string prompt = session_.is_child() ? std::move(options_.system_prompt)
                                               : take_system_prompt(options_, run_->guard);
      const std::size_t inherited = prompt.size();
      if (!options_.output_schema.is_null())
        append_paragraph(prompt, output_instructions(options_.output_schema));
      ModelRequests requests{*run_, model, options_.context_manager, std::move(prompt)};
      run_->model = &model;
      run_->system_prompt = requests.system_prompt().substr(0, inherited);
      co_return co_await loop(requests);
    } catch (const ModelError& error) {
      if (error.partial) partial_text_ = error.partial->message.text;
      if (!cancelled()) failure = {EndReason::model_error, shown_cause(session_, error)};
    } catch (...) {
      if (!cancelled()) failure = {EndReason::error, shown_cause(session_)};
    }
    if (cancelled()) co_return Ending{EndReason::cancelled};
    co_return failure;
  }

  Task<Ending> loop(ModelRequests& requests) {
    while (true) {
      if (!state_.open_calls.empty()) {
        co_await settle_open_calls(*run_);
        if (!state_.open_calls.empty() && !cancelled() && !is_halted())
          co_return Ending{reason_to_wait()};
        continue;
      }
      if (has_steering()) co_await take_steering();
      if (is_halted()) co_return run_->halted();
      if (state_.is_answered && !session_.queued_prompt()) {
        if (auto ending = co_await accept_answer()) co_return *ending;
      }
      if (run_->server_tools && co_await run_->refresh_tools()) requests.declare_tools();
      if (auto ending = co_await prepare_request()) co_return *ending;
      const auto asked = Clock::now();
      if (auto reply = co_await requests.ask())
        co_await accept_reply(std::move(*reply), Clock::now() - asked);
    }
  }

  /// A child that has stopped between two steps waits for nothing but another node.
  [[nodiscard]] EndReason reason_to_wait() const {
    const SessionState& root = session_.root().state();
    const bool is_handed_over = std::ranges::any_of(state_.open_calls, [&](const OpenCall& call) {
      const SessionState* child = call.child == 0 ? nullptr : root.state_of(call.child);
      return child && child->ending && child->ending->reason == EndReason::handover;
    });
    return is_handed_over ? EndReason::handover : EndReason::approval;
  }

  /// What a run that is about to end leaves alone gets a run of its own.
  [[nodiscard]] bool has_steering() const {
    const RunControl* host = session_.control;
    return host && !session_.is_child() && !host->steering.empty() && !host->ending &&
           !cancelled() && !is_halted() && !exhausted();
  }

  /// Why no further step may be taken.
  [[nodiscard]] std::optional<Ending> exhausted() const {
    const SessionState& root = session_.root().state();
    const double cap = run_->limits.max_cost_usd;
    if (cap > 0 && !run_->price) {
      return Ending{
          EndReason::error,
          R"(a limit on cost needs the model's price; add it to "prices" in the settings)"};
    }
    if (cap > 0 && root.total_usage.cost.value_or(0) >= from_dollars(cap)) {
      return Ending{EndReason::max_cost,
                    fmt::format("the session has reached its limit of ${}; start another session, "
                                "with a higher limit if need be",
                                cap)};
    }
    if (auto ending = state_.run.budget.exhausted(run_->limits)) return ending;
    if (!session_.is_child()) return std::nullopt;
    if (session_.has_moved_on()) return Ending{EndReason::cancelled};
    return root.run.budget.out_of_tokens(run_->limits);
  }

  Task<> take_steering() {
    auto& messages = session_.control->steering;
    for (; has_steering(); messages.pop_front()) {
      const SessionDecision decision = co_await run_->fire(
          Timing::user_prompt_submit, {}, messages.front().text, messages.front().images);
      if (cancelled() || is_halted()) break;
      session_.add(record::Took{messages.front().number, decision.blocked_by,
                                run_->hooks.redacted(to_utf8(decision.reason))});
      if (decision.blocked_by.empty())
        session_.add_prompt(std::move(messages.front().text), std::move(messages.front().images));
    }
    brief_on_skills(session_, options_);
    if (is_halted()) session_.deliver_prompts();
  }

  /// Stores what the model is about to be told. Gives nothing if it may be asked.
  Task<std::optional<Ending>> prepare_request() {
    if (!state_.places.empty()) co_await run_->folder_rules.brief(session_);
    std::optional<Ending> ending = exhausted();
    if (!ending && listens(Timing::before_model)) {
      const SessionDecision decision = co_await run_->fire(Timing::before_model);
      if (!decision.blocked_by.empty() && !is_halted())
        ending = blocked(EndReason::hook, "stopped the request to the model", decision);
    }
    session_.deliver_prompts();
    if (!co_await session_.commit()) co_return Ending{EndReason::journal_error};
    if (cancelled()) co_return Ending{EndReason::cancelled};
    if (session_.control && session_.control->ending) co_return session_.control->ending;
    co_return ending;
  }

  [[nodiscard]] bool may_send_back() const {
    return state_.run.budget.continuations < run_->limits.max_continuations;
  }

  /// Gives nothing if the schema or a hook sends the model back to work.
  Task<std::optional<Ending>> accept_answer() {
    Ending ending = ending_of_answer(state_.stop);
    if (ending.reason == EndReason::answered && !options_.output_schema.is_null()) {
      StructuredOutput output =
          co_await read_output(state_.history.back()->text, options_.output_schema);
      output_ = std::move(output.value);
      if (!output_ && !may_send_back()) {
        co_return Ending{EndReason::invalid_output,
                         to_utf8(output.problem) + "\nSimplify the schema, or reword the task."};
      }
      if (!output_) {
        session_.add(
            record::Continued{to_utf8(output.problem) + "\nAnswer again, with JSON alone."});
        co_return std::nullopt;
      }
    }
    const Timing timing = session_.is_child() ? Timing::subagent_stop : Timing::stop;
    if (status_of(ending.reason) != RunStatus::completed || !listens(timing)) co_return ending;

    const SessionDecision decision =
        co_await run_->fire(timing, agent_name(), state_.history.back()->text);
    if (cancelled()) co_return Ending{EndReason::cancelled};
    if (is_halted()) co_return run_->halted();
    if (decision.blocked_by.empty()) co_return ending;
    if (!may_send_back()) {
      if (session_.is_child())
        session_.resources()->tell_model("A check still objects to its work: " + decision.reason);
      co_return Ending{
          EndReason::max_continuations,
          fmt::format("hook {} still objects, and may send the model back no more; see to its "
                      "objection, or give another prompt: {}",
                      printable_line(decision.blocked_by),
                      printable_line(to_utf8(preview(decision.reason, 200))))};
    }
    session_.add(record::Continued{to_utf8(decision.reason)});
    co_return std::nullopt;
  }

  Task<> accept_reply(Reply reply, Duration latency) {
    reply.message.role = Role::assistant;
    run_->count_cost(reply);
    const auto message = std::make_shared<const Message>(std::move(reply.message));
    record::Replied replied{message, reply.stop, reply.usage, reply.call_cut_off};
    if (run_->hooks.redacts()) replied.redacted_args = co_await run_->redact(*message);
    session_.add(std::move(replied));
    co_await session_.commit();
    run_->emit({.type = EventType::message,
                .step = session_.step(),
                .message = message.get(),
                .usage = reply.usage ? &*reply.usage : nullptr,
                .delay = latency});
    if (listens(Timing::after_model)) co_await fire_after_model();
  }

  [[nodiscard]] Task<SessionDecision> fire_after_model() const {
    return run_->fire(Timing::after_model, {}, state_.history.back()->text);
  }

  [[nodiscard]] RunResult stored_result() const {
    RunResult result = session_.last_result();
    if (!partial_text_.empty()) result.text = partial_text_;
    if (session_.failure().empty()) return result;
    if (session_.control && session_.control->is_abandoned) {
      result.status = RunStatus::waiting;
      result.reason = EndReason::handover;
      result.error.clear();
    } else {
      result.status = RunStatus::failed;
      result.reason = EndReason::journal_error;
      result.error = "the run stopped, because it could not be recorded: " + session_.failure();
    }
    return result;
  }

  std::optional<Session::Use> use_;
  std::optional<RunContext> run_;
  Session& session_;
  const SessionState& state_;
  RunOptions& options_;
  asio::cancellation_state cancellation_;
  std::string partial_text_;
  std::optional<json::value> output_;
};

Task<RunResult> start_run(Session& session, Model& model, ToolSet tools, RunOptions options) {
  Run run{session, std::move(tools), options, co_await asio::this_coro::cancellation_state};
  co_return co_await run.execute(model);
}

Task<bool> compact_on_request(Session& session, Model& model, ToolSet tools, RunOptions options,
                              std::string instructions) {
  const Session::Use use{session};
  if (!session.state().open_calls.empty()) co_return false;
  RunContext run{session, with_skill_tool(std::move(tools), options), options};
  run.announced = true;
  begin_compaction_span(run);
  bool has_failed = true;
  const ScopeExit end_span{[&] { end_compaction_span(run, has_failed); }};
  co_await run.refresh_tools();
  const ContextManager usual;
  ModelRequests requests{run, model, options.context_manager ? options.context_manager : &usual,
                         take_system_prompt(options, run.guard)};
  const bool has_compacted = co_await requests.compact(to_utf8(std::move(instructions)));
  has_failed = false;
  co_return has_compacted;
}

Task<> run_end_hooks(Session& session, RunOptions options, std::string reason) {
  const Session::Use use{session};
  if (std::exchange(session.resources()->has_started, false)) {
    RunContext run{session, {}, options};
    run.announced = true;
    if (session.background()) co_await settle_background(run, false);
    co_await run.fire(Timing::session_end, std::move(reason));
  }
  if (!session.state().history.empty() || session.state().ending) co_await session.commit();
}

}  // namespace

Task<RunResult> run_child(Session& child, Model& model, ToolSet tools, RunOptions options,
                          const RunContext& parent) {
  Run run{child, std::move(tools), options, co_await asio::this_coro::cancellation_state, &parent};
  co_return co_await run.execute(model);
}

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
