#pragma once

#include "support/support.hpp"

namespace tenter::test {

/// One script, whose hooks, rules and limits use all that a session has to remember. Every call
/// that is not skipped needs an approval.
struct Scenario {
  explicit Scenario(EndReason its_ending);

  /// An agent for it, in a workspace that is as new.
  [[nodiscard]] AgentOptions options() const;
  void reset_workspace() const;

  /// Whoever is asked gives this answer.
  static Approval answer_to(const json::object& args);

  /// What must be the same however the session ran: all but ids and times.
  struct Account {
    Strings transcript;
    Strings audit;
    std::string result;
  };
  static Account account_of(const AgentState& state, const AuditTrail& trail, RunResult result);

  /// `max_continuations`, `repeats` or `hook`.
  EndReason ending;
  Scratch workspace;
  Scratch state_folder;
};

}  // namespace tenter::test
