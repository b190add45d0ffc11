#include "interactive/interactive_session.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "assembly/assembly.hpp"
#include "assembly/session_choices.hpp"
#include "async/scope_exit.hpp"
#include "interactive/interactive.hpp"
#include "interactive/mentions.hpp"
#include "interactive/session_picker.hpp"
#include "settings/folders.hpp"
#include "terminal/approval_prompt.hpp"
#include "terminal/key_watcher.hpp"
#include "terminal/keyboard.hpp"

namespace tenter::app {

namespace {

/// The most that `run_command` takes. The person who typed the command can stop it.
constexpr std::chrono::milliseconds typed_command_timeout = std::chrono::hours{1};

std::optional<AgentState> state_for(SessionRequest request, StoredSessions& stored) {
  if (!request.takes_up_a_session()) return std::nullopt;
  if (request.resume == InteractiveRequest::pick)
    request.resume = pick_session(stored, request.agent.settings.workspace);
  return request.take_up(stored);
}

Agent agent_for(const AgentFlags& flags, std::optional<AgentState>& state, Journal journal) {
  AgentOptions options =
      flags.options_in(state ? state->workspace() : workspace_named(flags.settings.workspace));
  options.approver = terminal_approver(true);
  options.asks_user = options.approver != nullptr;
  options.keeps_background_commands = true;
  options.reports_progress = Screen::err().is_terminal();
  options.journal = std::move(journal);
  options.tracer = Tracer::from_environment();
  if (state) return agent_to_resume(*state, std::move(options));
  return Agent::from_settings(std::move(options));
}

}  // namespace

InteractiveSession::InteractiveSession(const SessionRequest& request)
    : stored{{.state_dir = request.agent.settings.state_dir}, StoredSessions::Use::store},
      state{state_for(request, stored)},
      agent{agent_for(request.agent, state, stored.journal)} {
  EventEmitter& events = agent.events();
  events.subscribe(show_hook_message);
  if (Screen::out().is_terminal() && Screen::err().is_terminal()) {
    events.subscribe([&view = view_.emplace(stored.loop.executor(), progress_)](
                         const Event& event) { view.show(event); });
  } else {
    events.subscribe([this](const Event& event) { progress_.show(event); });
  }
}

void InteractiveSession::refresh() {
  stored.loop.run(agent.refresh());
  if (view_) view_->context_tokens = agent.equipment().options.context_manager->context_tokens;
}

template <class Result>
Result InteractiveSession::run(Task<Result> task) {
  const auto keys = has_person() ? KeyWatcher::shared(stored.loop.executor()) : nullptr;
  const ScopeExit end{[this] { stop_spinner(); }};
  return stored.loop.run(std::move(task));
}

AgentState& InteractiveSession::started_state() {
  if (!state) state = agent.new_session({});
  remember_choices(*state, agent);
  return *state;
}

RunResult InteractiveSession::run_calls(std::vector<UserCall> calls, CallSource source) {
  return run(agent.run_calls(started_state(), std::move(calls), source));
}

int InteractiveSession::send(std::string prompt, std::vector<UserCall> calls) {
  std::ranges::move(calls_for_mentions(prompt, agent.workspace().root()),
                    std::back_inserter(calls));
  started_state().add_prompt(std::move(prompt), std::exchange(attached, {}));
  if (!calls.empty()) {
    const RunResult result = run_calls(std::move(calls), CallSource::file);
    if (result.status != RunStatus::completed) {
      Screen::err().write("The prompt was not sent.\n");
      return conclude(result);
    }
  }
  return conclude(run(agent.run(started_state())));
}

int InteractiveSession::run_typed(const std::string& command) {
  progress_.shows_whole_output = true;
  const ScopeExit reset{[this] { progress_.shows_whole_output = false; }};
  const json::object args{{"command", to_utf8(command)},
                          {"timeout_ms", typed_command_timeout.count()}};
  // What is piped in or pasted may be somebody else's text.
  const bool is_typed = has_person() && command.find('\n') == std::string::npos;
  return conclude(
      run_calls({{"run_command", args}}, is_typed ? CallSource::typed : CallSource::file));
}

bool InteractiveSession::compact(std::string instructions) {
  if (!state) return false;
  if (view_) view_->spinner().show("Summarising");
  return run(agent.compact(*state, std::move(instructions)));
}

void InteractiveSession::end_session(std::string reason) {
  if (!state) return;
  stored.loop.run(agent.end_session(*state, std::move(reason)));
  if (view_ && !state->messages().empty()) {
    Screen& err = Screen::err();
    err.write(err.paint(Colour::dim, "To take this session up again: tenter --resume " +
                                         excerpt(state->session_id())) +
              '\n');
  }
  state.reset();
}

void InteractiveSession::close() {
  end_session("prompt_input_exit");
  stored.loop.run(agent.close());
}

void InteractiveSession::stop_spinner() {
  if (view_) view_->spinner().stop();
}

PermissionMode InteractiveSession::mode() const {
  return Assembly::of(agent).setup()->guard().mode();
}

}  // namespace tenter::app
