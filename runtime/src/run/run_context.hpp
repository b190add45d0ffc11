#pragma once

#include <optional>
#include <set>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/runtime/events.hpp>
#include <tenter/runtime/permission_guard.hpp>
#include <tenter/runtime/run_agent.hpp>

#include "instructions/folder_rules.hpp"
#include "run/server_tools.hpp"
#include "session/session.hpp"

namespace tenter {

/// What one run works with, with a default in place of each option that was left out.
struct RunContext {
  RunContext(Session& run_session, ToolSet run_tools, const RunOptions& run_options,
             const RunContext* parents = nullptr);
  RunContext(const RunContext&) = delete;
  RunContext& operator=(const RunContext&) = delete;
  ~RunContext();

  /// Its call is redacted first, if `redact` has seen it.
  void emit(Event event) const {
    if (emitter) emit_to_listeners(event);
  }

  /// Finds the secrets in the call's arguments. Needless unless `hooks.redacts()`.
  [[nodiscard]] Task<> redact(const Invocation& call) const;
  /// For `record::Replied::redacted_args`. Likewise.
  [[nodiscard]] Task<std::vector<std::string>> redact(const Message& reply) const;

  /// Brings `tools` up to date with the MCP servers. Gives whether they changed.
  Task<bool> refresh_tools();

  [[nodiscard]] bool has_anybody_to_ask() const { return guard.approver() || session.control; }

  /// Of `record::Replied::message`, as hooks and events know it.
  [[nodiscard]] std::string id_of(const ToolCall& request) const {
    return child_call_id(session.number(), request.id);
  }

  /// Emits `run_started`, once.
  void announce();

  /// Acts on the report of a hook in a call's chain, and gives it in the form that is stored.
  [[nodiscard]] HookTrace observe(const HookReport& report, const Invocation& call) const;

  /// Runs the session hooks of `timing`, and keeps their context for the model.
  Task<SessionDecision> fire(Timing timing, std::string subject = {}, std::string text = {},
                             Images images = {}) const;

  /// Puts the waiting prompt past its hooks, once. Gives an ending if it must not be sent.
  [[nodiscard]] Task<std::optional<Ending>> check_prompt() const;
  /// A hook must have ended the run.
  [[nodiscard]] Ending halted() const;

  /// The `notification` hooks are to hear that this call needs an approval.
  void queue_notification(const Invocation& call, std::string approval_id);
  /// Starts them, once the approvals can be answered. Nothing waits for their end.
  Task<> send_notifications();

  void begin_request(std::size_t bytes);
  /// If the model has a price, adds the cost to the reply's usage; or, where the server reported
  /// none, records an estimate.
  void count_cost(Reply& reply) const;
  /// These are billed too. Of a request that was cancelled there is only an estimate.
  void count_failed_attempt(const ModelError& error);
  void count_abandoned_request();
  void report_retry(int attempt, Duration delay, const ModelError& error);

  Session& session;
  const SessionState& state;
  /// What child sessions start from. `system_prompt` is set while the model may be asked.
  const RunOptions& options;
  Model* model = nullptr;
  std::string_view system_prompt;
  /// Null for a root's run, whose depth is 0.
  const RunContext* parent;
  int depth;
  /// Those of its children that are not waiting for an answer.
  int working_children = 0;
  Condition child_paused;
  ToolSet tools;
  HookManager hooks;
  const PermissionGuard& guard;
  const EventEmitter* emitter;
  const Snapshots* snapshots;
  Limits limits;
  const std::optional<Price>& price;
  HookObserver hook_observer;
  FolderRules folder_rules;
  /// Null without MCP servers.
  std::unique_ptr<ServerTools> server_tools;
  bool announced = false;
  /// Its calls are `CallSource::typed`.
  bool has_typed_calls = false;
  /// The sizes of the request under way, and of what has come of its reply.
  std::size_t request_bytes = 0;
  std::size_t streamed_bytes = 0;

 private:
  void emit_to_listeners(Event& event) const;
  void hear(const HookReport& report, const Invocation* call);
  Task<> report_slow_hook(const HookReport& report) const;

  std::vector<SessionContext> notifications_;
};

/// For a hook that has done `what`.
Ending blocked(EndReason reason, std::string_view what, const SessionDecision& decision);

}  // namespace tenter
