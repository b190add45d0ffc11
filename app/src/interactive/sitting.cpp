#include "interactive/sitting.hpp"

#include <utility>

#include <fmt/format.h>

#include "settings/folders.hpp"

namespace tenter::app {

Sitting::Sitting(const SessionRequest& request)
    : stored{{.state_dir = request.agent.settings.state_dir}, StoredSessions::Use::store},
      state{request.takes_up_a_session() ? std::optional{request.take_up(stored)} : std::nullopt},
      agent{request.agent, Workspace{state ? state->workspace()
                                           : workspace_named(request.agent.settings.workspace)}} {
  events_.subscribe(show_hook_message);
  if (Screen::out().is_terminal() && Screen::err().is_terminal()) {
    events_.subscribe(
        [&view = view_.emplace(stored.loop.executor())](const Event& event) { view.show(event); });
  } else {
    events_.subscribe(
        [progress = Progress{}](const Event& event) mutable { progress.show(event); });
  }
  if (!agent.policy().guard().approver())
    events_.subscribe(explain_first_denial(agent.policy().guard().mode()));
}

void Sitting::refresh() {
  if (const auto replaced = agent.refresh()) stored.loop.run(replaced->close());
  if (view_) view_->context_tokens = agent.context_tokens();
}

int Sitting::send(std::string prompt) {
  if (state) {
    state->add_prompt(std::move(prompt));
  } else {
    state.emplace(std::move(prompt),
                  SessionOptions{.journal = stored.journal, .workspace = agent.workspace()});
  }
  return conclude(stored.loop.run(
      run_agent(*state, agent.model(), agent.policy().tools(), agent.run_options(events_))));
}

bool Sitting::compact(std::string instructions) {
  if (!state) return false;
  if (view_) view_->spinner().show("Summarising");
  const bool compacted =
      stored.loop.run(tenter::compact(*state, agent.model(), agent.policy().tools(),
                                      agent.run_options(events_), std::move(instructions)));
  stop_spinner();
  return compacted;
}

void Sitting::end_session(std::string reason) {
  if (!state) return;
  stored.loop.run(tenter::end_session(*state, agent.run_options(events_), std::move(reason)));
  if (view_ && !state->messages().empty()) {
    Screen& err = Screen::err();
    err.write(err.paint(Colour::dim, "To take this session up again: tenter --resume " +
                                         excerpt(state->session_id())) +
              '\n');
  }
  state.reset();
}

void Sitting::close() {
  end_session("prompt_input_exit");
  stored.loop.run(agent.policy().close());
}

void Sitting::stop_spinner() {
  if (view_) view_->spinner().stop();
}

}  // namespace tenter::app
