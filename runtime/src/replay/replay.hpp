#pragma once

#include <functional>
#include <memory>
#include <optional>

#include <tenter/journal/journal.hpp>
#include <tenter/runtime/permission_guard.hpp>
#include <tenter/runtime/snapshots.hpp>
#include <tenter/tools/sandbox.hpp>

#include "replay/policy_decision.hpp"

// Puts the calls of stored sessions to another policy. No tool runs, and nothing is stored.

namespace tenter {

struct ReplayHook {
  Hook hook;
  /// Of a built-in guard: the field of a stamp that stands for its settings.
  std::int64_t PolicyStamp::* settings = nullptr;
};

/// One workspace's policy.
struct ReplayPolicy {
  Workspace workspace;
  ToolSet tools;
  const SkillSet* skills = nullptr;
  /// In the order of registration.
  std::vector<ReplayHook> hooks;
  PolicyStamp stamp;
  Sandbox sandbox = Sandbox::none();
  /// Gives the guard for a run whose mode was chosen, or was left to the settings. It has an
  /// approver, which is never called.
  std::function<PermissionGuard(std::optional<PermissionMode>)> guard_for;
  /// Adds what a hosted session's own agent has: its client tools and its restrictions.
  std::function<void(const json::value& agent, ToolSet&, PermissionGuard&)> configure;
  /// Where its external hooks get their transcripts.
  std::filesystem::path transcripts;
};

/// One decision, then and now.
struct Comparison {
  enum class Stage { call, changes, connection };

  Stage stage = Stage::call;
  PolicyDecision was;
  PolicyDecision now;
  bool differs = false;
  /// Of a connection: its host and port.
  std::string host;
};

/// Why a call, or a part of it, cannot be judged again.
struct Obstacle {
  /// One of a few constants, by which they can be counted.
  std::string_view cause;
  std::string detail;
};

/// It holds no secrets.
struct ReplayedCall {
  std::string session_id;
  /// The subagent that made it, if one did.
  std::string agent;
  int step = 0;
  std::string call_id;
  std::string tool;
  WallTime time;
  /// As they were run or stopped; and as the hooks now leave them, if that is otherwise.
  json::object args;
  std::optional<json::object> new_args;
  std::optional<Outcome> outcome;

  /// The call's own comes first. Empty if it was never put to a policy, or cannot be now.
  std::vector<Comparison> comparisons;
  std::optional<Obstacle> obstacle;
  bool substituted = false;
  /// Those that ran now.
  std::vector<HookTrace> hooks;
};

/// A session as the journal has it.
class PastSession {
 public:
  /// Throws `JournalError`.
  static Task<PastSession> read(Journal journal, std::string session_id);

  [[nodiscard]] const std::string& tenant() const;
  /// As in `AuditTrail`.
  [[nodiscard]] const std::string& damage() const;
  /// How many of its calls were made before it was forked. No function visits those.
  [[nodiscard]] std::size_t inherited_calls() const;

  using Visitor = std::function<void(const ReplayedCall&)>;
  /// Visits each call from `since` on, as one that cannot be judged.
  void pass_over(WallTime since, const Obstacle& obstacle, const Visitor& visit) const;

 private:
  friend class Replayer;
  struct Data;
  explicit PastSession(std::shared_ptr<const Data> data) : data_{std::move(data)} {}

  std::shared_ptr<const Data> data_;
};

class GuardRecall;

/// Replays any number of one workspace's sessions, one at a time.
class Replayer {
 public:
  /// `snapshots` has the sessions' changes under `stored_workspace`.
  Replayer(ReplayPolicy policy, Snapshots snapshots, std::filesystem::path stored_workspace);
  ~Replayer();

  /// Visits each call from `since` on. Throws if it is cancelled.
  Task<> replay(PastSession session, WallTime since, PastSession::Visitor visit);
  /// Lets what hooks have left running finish.
  Task<> close();

 private:
  ReplayPolicy policy_;
  Snapshots snapshots_;
  std::filesystem::path stored_workspace_;
  std::unique_ptr<GuardRecall> recall_;
};

/// A shadow hook of one part, without that mark.
Hook as_deciding(const Hook& hook);

/// Tells hooks that no tool will run.
Metadata with_dry_run_mark(Metadata metadata);

/// Adds a stand-in if `name` is that of an MCP server's tool, since its server need not run for a
/// call to be judged. Gives whether it did.
bool add_stand_in(ToolSet& tools, const std::string& name);

}  // namespace tenter
