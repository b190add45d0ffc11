#include "interactive/interactive_session.hpp"

#include <utility>

#include <fmt/format.h>

#include "settings/folders.hpp"
#include "terminal/approval_prompt.hpp"

namespace tenter::app {

namespace {

Agent agent_for(const AgentFlags& flags, const std::optional<AgentState>& state, Journal journal) {
  AgentOptions options =
      flags.options_in(state ? state->workspace() : workspace_named(flags.settings.workspace));
  options.approver = terminal_approver(true);
  options.asks_user = true;
  options.keeps_background_commands = true;
  options.journal = std::move(journal);
  return Agent::from_settings(std::move(options));
}

}  // namespace

InteractiveSession::InteractiveSession(const SessionRequest& request)
    : stored{{.state_dir = request.agent.settings.state_dir}, StoredSessions::Use::store},
      state{request.takes_up_a_session() ? std::optional{request.take_up(stored)} : std::nullopt},
      agent{agent_for(request.agent, state, stored.journal)} {
  EventEmitter& events = agent.events();
  events.subscribe(show_hook_message);
  if (Screen::out().is_terminal() && Screen::err().is_terminal()) {
    events.subscribe(
        [&view = view_.emplace(stored.loop.executor())](const Event& event) { view.show(event); });
  } else {
    events.subscribe([progress = Progress{}](const Event& event) mutable { progress.show(event); });
  }
}

void InteractiveSession::refresh() {
  stored.loop.run(agent.refresh());
  if (view_) view_->context_tokens = agent.equipment().options.context_manager->context_tokens;
}

int InteractiveSession::send(std::string prompt) {
  if (state) {
    state->add_prompt(std::move(prompt));
  } else {
    state = agent.new_session(std::move(prompt));
  }
  return conclude(stored.loop.run(agent.run(*state)));
}

bool InteractiveSession::compact(std::string instructions) {
  if (!state) return false;
  if (view_) view_->spinner().show("Summarising");
  const bool compacted = stored.loop.run(agent.compact(*state, std::move(instructions)));
  stop_spinner();
  return compacted;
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

}  // namespace tenter::app
