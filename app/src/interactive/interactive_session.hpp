#pragma once

#include <optional>
#include <string>

#include <tenter/agent/agent.hpp>

#include "commands/run.hpp"
#include "terminal/live_view.hpp"

namespace tenter::app {

/// What lasts from the start of an interactive `tenter` to its end.
class InteractiveSession {
 public:
  explicit InteractiveSession(const SessionRequest& request);

  /// Takes up changed settings, rules and skills.
  void refresh();
  /// Runs the agent, and gives the run's exit code.
  int send(std::string prompt);
  /// Returns whether there was anything to compact.
  bool compact(std::string instructions);
  /// The next prompt starts a new session. `reason` is for the `session_end` hooks.
  void end_session(std::string reason);
  void close();

  void stop_spinner();

  StoredSessions stored;
  /// Absent until the first prompt.
  std::optional<AgentState> state;
  Agent agent;
  bool is_over = false;

 private:
  /// Absent if stdout or stderr is not a terminal.
  std::optional<LiveView> view_;
};

}  // namespace tenter::app
