#pragma once

#include <optional>
#include <string>
#include <vector>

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
  /// Makes `calls`, reads what the prompt mentions, and runs the agent. These two give an exit
  /// code.
  int send(std::string prompt, std::vector<UserCall> calls = {});
  /// Runs a shell command that the user typed, and shows its output.
  int run_typed(const std::string& command);
  /// Returns whether there was anything to compact.
  bool compact(std::string instructions);
  /// The next prompt starts a new session. `reason` is for the `session_end` hooks.
  void end_session(std::string reason);
  void close();

  void stop_spinner();
  [[nodiscard]] PermissionMode mode() const;

  StoredSessions stored;
  /// Absent until the first prompt.
  std::optional<AgentState> state;
  Agent agent;
  /// For the next prompt.
  Images attached;
  bool is_over = false;

 private:
  /// While Esc can stop it.
  template <class Result>
  Result run(Task<Result> task);
  RunResult run_calls(std::vector<UserCall> calls, CallSource source);
  AgentState& started_state();

  Progress progress_;
  /// Absent if stdout or stderr is not a terminal.
  std::optional<LiveView> view_;
};

}  // namespace tenter::app
