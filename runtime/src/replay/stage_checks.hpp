#pragma once

#include <optional>

#include <tenter/tools/sandbox.hpp>

#include "proxy/destination.hpp"
#include "replay/policy_decision.hpp"

// `check_call` for the later stages of a call. They ask nobody, and contact no host.

namespace tenter {

/// A change that a test makes up. An absent side has no file.
struct SupposedChange {
  /// In its normal form, from the workspace.
  std::string path;
  std::optional<std::string> before;
  std::optional<std::string> after;
};

/// These take a valid call, which they do not judge itself. Otherwise they throw
/// `std::invalid_argument`.
Task<PolicyDecision> check_changes(AgentState& state, ToolSet tools, UserCall call,
                                   std::vector<SupposedChange> changes, RunOptions options,
                                   HookObserver observer);
Task<PolicyDecision> check_connection(AgentState& state, ToolSet tools, UserCall call,
                                      Destination to, Sandbox sandbox, RunOptions options,
                                      HookObserver observer);

struct RunContext;

struct ChangesToJudge {
  std::vector<Change> changes;
  /// What a hook asked before the call ran, and when that started, as in `ApplyContext`.
  std::string approved_question;
  std::int64_t started = 0;
  std::function<Original(const Change&)> original;
  bool heeds_rules = true;
  bool is_background = false;
};

/// `Edit` deny rules, if `heeds_rules`; then `before_apply` and, if that asks and the call is not
/// in the background, `permission_request`. Must be awaited shielded.
Task<PolicyDecision> decide_changes(const RunContext& run, Invocation call, ChangesToJudge given,
                                    const HookObserver& observer);

/// `url_allowed_by` is as `Fetch::allowed_by`. `is_registry`: the host is known to be a package
/// registry of the command's, whatever today's files say. Must be awaited shielded.
Task<PolicyDecision> decide_connection(const RunContext& run, Invocation call, Destination to,
                                       const Sandbox& sandbox, std::string url_allowed_by,
                                       bool is_registry, const HookObserver& observer);

}  // namespace tenter
