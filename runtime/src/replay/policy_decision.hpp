#pragma once

#include <string>
#include <vector>

#include <tenter/runtime/check_call.hpp>

namespace tenter {

/// What a policy says of a call, its changes or a connection, whatever a person would then answer.
struct PolicyDecision {
  using Action = CheckedCall::Action;

  Action action = Action::allow;
  std::string decided_by;
  std::string reason;
  /// It asks; or it denies, because the mode lets nobody be asked.
  bool needs_approval = false;
  /// Of changes: those that it rejects.
  std::vector<std::string> rejected;

  [[nodiscard]] bool stops() const { return action == Action::deny || action == Action::skip; }
};

}  // namespace tenter
