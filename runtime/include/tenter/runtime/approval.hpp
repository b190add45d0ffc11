#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <tenter/io/task.hpp>
#include <tenter/tools/invocation.hpp>

namespace tenter {

struct ApprovalRequest {
  /// With its final arguments. The answer is bound to them.
  Invocation call;
  std::string reason;
  /// The rules that `Approval::allow_always` would grant. If empty, that allows this call only.
  std::vector<std::string> rules;
  /// For `write_file` and `patch_file`: the change, as the hunks of a unified diff, and whole.
  std::string diff;
  std::optional<FileEdit> edit;
  /// As in `PendingApproval`, events and the `notification` hook.
  std::string id;
  /// The call has run, and the question is whether its changes are applied. `diff` is then a patch
  /// of them all, without secrets.
  bool has_run = false;
  /// If not empty, the call's command is running, and waits to connect to this host. An allowance
  /// holds for the rest of the session. `Approval::defer` refuses the connection.
  std::string host;
  /// If the call is a child session's: the name of its subagent.
  std::string agent;
  /// The call is of `ask_user`. `reason` is then the model's question, and `options` are the
  /// answers that it suggests. Give any answer as the `reason` of `Approval::allow`.
  bool is_question = false;
  std::vector<std::string> options;
};

/// The answer to an `ApprovalRequest`. `by` names who gave it, for the record.
class Approval {
 public:
  enum class Action { allow, deny, defer };

  /// `reason` is for the record too.
  static Approval allow(std::string by = "approver", std::string reason = {}) {
    return {Action::allow, std::move(reason), std::move(by)};
  }
  /// Also grants the request's `rules`, for the rest of the session.
  static Approval allow_always(std::string by = "approver") {
    Approval approval = allow(std::move(by));
    approval.always_ = true;
    return approval;
  }
  /// The model is told `reason`.
  static Approval deny(std::string reason = {}, std::string by = "approver") {
    return {Action::deny, std::move(reason), std::move(by)};
  }
  /// Also cancels the later calls of the same reply, which may count on this one.
  static Approval deny_rest(std::string reason = {}, std::string by = "approver") {
    Approval approval = deny(std::move(reason), std::move(by));
    approval.denies_rest_ = true;
    return approval;
  }
  /// No answer yet: `run_agent` returns `waiting`. See `AgentState::answer`.
  static Approval defer() { return {Action::defer, {}, {}}; }

  [[nodiscard]] Action action() const { return action_; }
  [[nodiscard]] bool always() const { return always_; }
  [[nodiscard]] bool denies_rest() const { return denies_rest_; }
  [[nodiscard]] const std::string& reason() const { return reason_; }
  [[nodiscard]] const std::string& by() const { return by_; }

 private:
  Approval(Action action, std::string reason, std::string by)
      : action_{action}, reason_{std::move(reason)}, by_{std::move(by)} {}

  Action action_;
  bool always_ = false;
  bool denies_rest_ = false;
  std::string reason_;
  std::string by_;
};

/// Asks a person. It has no deadline, and is cancelled with its session. An exception denies the
/// call. Requests can overlap, also within one session.
using Approver = std::function<Task<Approval>(const ApprovalRequest&)>;

}  // namespace tenter
