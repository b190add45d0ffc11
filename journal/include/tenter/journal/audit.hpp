#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <tenter/hooks/builtin/audit_log.hpp>
#include <tenter/io/image.hpp>

namespace tenter {

using WallTime = std::chrono::system_clock::time_point;

/// What the creator of a session says of it, for its hooks.
using Metadata = std::map<std::string, std::string>;

/// One run of one hook, as `HookReport` gave it.
struct HookTrace {
  std::string name;
  Timing timing = Timing::before_tool;
  std::string verdict;
  Duration duration{};
  std::string error;
  std::string notice;
  /// Why it stopped something or asked, or would have.
  std::string reason;
  /// The `verdict` had no effect.
  bool shadow = false;
  /// In a trail: this is the end of an `async` hook, whose start is listed too.
  bool late = false;
};

/// A host that a call's command wanted to reach.
struct AuditConnection {
  std::string host;
  int port = 0;
  bool allowed = false;
  /// As for a call; or an entry of the sandbox's lists, `registry`, or `address`. Empty while the
  /// host waits for an answer, and if the run died meanwhile.
  std::string decided_by;

  [[nodiscard]] bool is_undecided() const { return !allowed && decided_by.empty(); }
};

/// A question that was put to an approver during a call.
struct AuditApproval {
  /// What it was about: `call`, `changes`, `connection`, or the model's own `question`.
  std::string kind;
  std::string reason;
  bool allowed = false;
  /// Who answered; or `expiry` or `cancellation`. Not set if no answer is on record.
  std::optional<std::string> decided_by;
};

/// How the child session that made a call was started.
struct AuditOrigin {
  /// The name of its subagent.
  std::string agent;
  /// The session that called `spawn_agent`, and that call.
  std::string parent_session_id;
  std::string parent_call_id;
  /// The root session's step, by which the call's changes are diffed and undone.
  int root_step = 0;
  /// 1 for a child of the root.
  int depth = 1;
};

/// The one record of one call.
struct AuditEntry : AuditRecord {
  std::string call_id;
  /// As run, or as they stood when the call was stopped. Redacted, if the run redacted secrets.
  json::object args;
  /// As the model gave them, if they were changed.
  std::optional<json::object> requested_args;
  std::string decided_by;
  Duration duration{};
  std::vector<HookTrace> hooks;
  /// All of what the model was told.
  std::string result;
  /// The files that it named, and those that it changed, relative to the workspace.
  std::vector<std::string> paths;
  std::vector<std::string> changed;
  /// What `decided_by` names.
  Decider decider = Decider::none;
  /// The policy asked about the call, whether or not there was anybody to answer.
  bool needed_approval = false;
  /// The rules that its approver granted for the rest of the session.
  std::vector<std::string> granted;
  /// Of a command that exited.
  std::optional<int> exit_code;
  /// The files whose changes were not applied.
  std::vector<std::string> rejected;
  /// How many files it changed, if those are more than `changed` lists.
  std::optional<std::size_t> changed_total;
  std::vector<AuditConnection> connections;
  /// Set for a call of a child session, which has its own `session_id` and `step`.
  std::optional<AuditOrigin> origin;
  /// In a fork, for a call from before the fork: the session that made it.
  std::string inherited_from;
  /// Those that went with `result`. Do not count on their bytes.
  Images images;
  /// In the order that they were asked. `decided_by` has only the last word on the call.
  std::vector<AuditApproval> approvals;
  /// The folders that hold what `changed` leaves out; `.` if that may be anywhere. A filter by a
  /// path that names one takes the call.
  std::vector<std::string> unlisted_folders;
  /// It changed files, and its step stands undone. The undo names any file that it left alone.
  bool step_undone = false;

  /// The step by which its changes are diffed and undone.
  [[nodiscard]] int root_step() const { return origin ? origin->root_step : step; }
};

/// As `tenter audit --json` prints them.
json::object to_json(const HookTrace& hook);
json::object to_json(const AuditConnection& connection);
json::object to_json(const AuditEntry& entry);

/// What happened between the calls.
struct AuditNote {
  enum class Kind {
    prompt,
    reply,
    run_finished,
    not_undoable,
    undone,
    deleted,
    hook,
    compacted,
    forked,
  };

  Kind kind = Kind::prompt;
  std::string timestamp;
  /// The latest step at the time. A `reply` precedes that step's calls, and the others follow them.
  int step = 0;
  std::string text;
};

/// One run of a hook that was for no call.
struct AuditSessionHook {
  HookTrace hook;
  std::string timestamp;
  /// The root's, also for a hook of a child session.
  std::string session_id;
  int step = 0;
  /// In a fork: it ran before the fork.
  bool inherited = false;
};

/// Which calls to give, and how. Each condition that is set must match.
struct AuditFilter {
  /// As in `HookOptions::matcher`.
  std::string tool;
  std::optional<Outcome> outcome;
  /// A gitignore pattern, for the files that a call named or changed.
  std::string path;
  /// The session's step includes the calls of the children that it started.
  std::optional<int> step;
  std::optional<WallTime> since;
  std::optional<WallTime> until;
  /// Leaves the secrets in `args`, `requested_args` and `granted`, so that a call can be judged
  /// again.
  bool exact_args = false;
  /// A host that the call wanted to reach, allowed or not. `*.example.com` takes subdomains.
  std::string host;
  /// The `decided_by` of the call, or of one of its approvals or connections; or the name of a
  /// `Decider`.
  std::string decided_by;
  /// The name of a hook that ran for the call.
  std::string hook;
  /// Occurs, in any letter case, in the result or in a value of the redacted arguments.
  std::string text;
};

struct AuditTrail {
  /// In the order that the model asked. Calls that are still under way, or wait for an approval,
  /// are left out. Those of a child session follow the call that started it.
  std::vector<AuditEntry> calls;
  std::vector<AuditNote> notes;
  /// How many records verified, and the digest of the last. The memory store has no digests.
  std::int64_t records = 0;
  std::string head;
  /// Names the first record that was changed or removed. The trail stops short of it.
  std::string damage;
  /// As the session was started.
  std::string tenant;
  Metadata metadata;
  /// Of the filter, only `since` and `until` apply to these.
  std::vector<AuditSessionHook> session_hooks;
};

}  // namespace tenter
