#pragma once

#include <span>

#include "records/record.hpp"
#include "replay/policy_decision.hpp"

namespace tenter {

/// One list of changes that was judged: the call's own, or one that it made in the background.
struct PastChanges {
  /// In the background: the root session's step at the time.
  int root_step = 0;
  bool is_background = false;
  std::vector<std::string> applied;
  bool has_rejected = false;
  /// Their snapshot failed.
  bool is_unknown = false;
  /// A person was asked about them.
  bool was_asked = false;
  /// From the first `before_apply` hook on.
  std::vector<HookTrace> hooks;

  /// On those that were applied.
  [[nodiscard]] PolicyDecision decision() const;
};

struct PastConnection {
  AuditConnection connection;
  /// Absent if it was cancelled first.
  std::optional<PolicyDecision> decision;
};

/// What a session's records say of how one call was judged. It points into them.
struct PastCall {
  /// That of the first record that tells how it was decided.
  std::size_t position = 0;
  /// The number of its session, its step there, and its place in that.
  int child = 0;
  int step = 0;
  std::size_t index = 0;
  const record::Replied* reply = nullptr;
  /// The subagents that it was made under, the outermost first.
  std::vector<std::string> agents;
  /// It was made before a fork, by the original.
  bool is_inherited = false;

  /// The run's that judged it, and the one's that carried it out. Null if those stored none.
  const PolicyStamp* stamp = nullptr;
  const PolicyStamp* later_stamp = nullptr;
  /// The mode of its run, unless that came from the settings.
  std::optional<PermissionMode> mode;
  bool on_overlay = false;

  /// Absent if it never came before the policy.
  std::optional<PolicyDecision> decision;
  Decider decider = Decider::none;
  /// It needed an approval, and was denied because nobody could be asked.
  bool went_unasked = false;
  /// Those that led to `decision`.
  std::vector<HookTrace> hooks;
  /// JSON text: as the hooks left them, and as they may be shown.
  std::string_view args;
  std::string_view shown_args;
  /// Absent while it waits or runs.
  std::optional<Outcome> outcome;
  std::string_view result;
  /// Absent if it did not start.
  std::optional<WallTime> started;
  bool may_write = false;

  PastChanges changes;
  std::vector<PastChanges> later_changes;
  std::vector<PastConnection> connections;

  [[nodiscard]] const ToolCall& request() const { return reply->message->calls.at(index); }
};

/// In the order of `position`. Calls that nothing has been decided about yet are left out.
std::vector<PastCall> past_calls_in(std::span<const Record> records);

}  // namespace tenter
