#pragma once

#include <string>
#include <vector>

#include "commands/stored_sessions.hpp"
#include "flags/agent_flags.hpp"

namespace tenter::app {

/// The flags of `tenter` alone.
struct SessionRequest {
  AgentFlags agent;
  std::string resume;
  bool continues = false;

  [[nodiscard]] bool takes_up_a_session() const { return continues || !resume.empty(); }
  /// The one that `--resume` or `--continue` names. Throws `UsageError` or `JournalError`.
  [[nodiscard]] AgentState take_up(StoredSessions& stored) const;
};

struct RunRequest {
  SessionRequest session;
  std::string prompt;
  std::string output = "text";
  bool waits_for_stdin = false;
  std::vector<std::string> images;
};

/// `tenter run`.
int run_command(const RunRequest& request);

/// Reports what went wrong, if anything did, and gives the exit code.
int conclude(const RunResult& result);

}  // namespace tenter::app
