#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tenter/host/session_host.hpp>

#include "session/run_control.hpp"
#include "store/sql_store.hpp"

namespace tenter {

/// What a session's next run has to do, or to go on with.
struct Assignment {
  std::string workspace;
  /// The message whose run this is. It has its text unless the run has taken it already.
  std::int64_t current = 0;
  std::optional<std::string> prompt;
  std::vector<QueuedMessage> steering;
  /// By the approval's id.
  std::map<std::string, Approval> answers;
  /// By `CallStart::wait_id`.
  std::map<std::string, ToolResult> client_results;
  bool cancelled = false;
  /// A later message interrupts it.
  bool superseded = false;
  int crashes = 0;
  /// If the tenant has reached a limit.
  std::optional<Ending> used_up;
  /// The other nodes that have readers of its events.
  std::vector<std::string> reader_nodes;
  /// They go with `prompt`.
  Images images;
  TraceContext trace_parent;
};

/// What has come for a session while it runs.
struct RunUpdates {
  /// The message whose run is to end, or 0.
  std::int64_t cancelled = 0;
  std::vector<QueuedMessage> steering;
};

/// A call that starts to wait: for an approval, or for a client's result.
struct NewWait {
  /// Among the open calls of the session and its children.
  std::size_t place = 0;
  int step = 0;
  PendingApproval call;
  bool is_for_client = false;
  int child = 0;
  /// Of an approval.
  std::string_view kind;
};

/// What a commit of records means for the host's tables.
struct TableChanges {
  /// The message whose run this is.
  std::int64_t message = 0;
  std::vector<std::int64_t> taken_messages;
  /// Open calls, by their places, that need their approvals no longer.
  std::vector<std::size_t> settled_calls;
  std::vector<NewWait> waits;
  /// Estimates included; and what the server reported, of this model.
  std::int64_t tokens = 0;
  Usage usage;
  std::string model;
  /// If the run has finished, or waits; and then what all of the session's runs have used.
  std::optional<RunResult> result;
  std::optional<Usage> total_usage;
  /// For the outbox.
  Statements deliveries;
};

/// The host's tables: whose each session is, its status, its messages and its approvals. Every
/// change is one transaction that checks its own conditions, so no decision rests on what a
/// process remembers. Which node has which session is `Leases`'s part.
class HostTables {
 public:
  static constexpr std::size_t records_per_page = 32;

  HostTables(std::shared_ptr<SqlStore> store, const HostLimits& limits, const std::string& volume)
      : store_{std::move(store)}, limits_{limits}, volume_{volume} {}

  // For tenants. session_requests.cpp

  /// The session that an earlier `create` made with this idempotency key.
  Task<std::optional<HostedSession>> created_with(const record::Opened& opened,
                                                  const json::object& agent, std::string key);
  Task<HostedSession> create(record::Opened opened, json::object agent, std::string key);
  /// Stores a new session with these records. Gives the one that `key` has, if it has one by then.
  Task<HostedSession> insert(std::string id, std::vector<Record> records, std::string key,
                             std::string request);
  /// Throws if the key was used for a request with another digest.
  Task<std::optional<HostedSession>> find_by_key(std::string tenant, std::string key,
                                                 std::string request);
  Task<HostedSession> find(SessionKey session);
  Task<SessionAgent> agent_of(SessionKey session);
  Task<Image> image(SessionKey session, std::string digest);
  Task<Page<HostedSession>> sessions(std::string tenant, PageQuery page,
                                     std::optional<SessionStatus> status, Metadata metadata);
  Task<std::map<SessionStatus, std::int64_t>> count_by_status();
  Task<std::vector<DailyUsage>> usage(std::string tenant, std::chrono::sys_days first,
                                      std::chrono::sys_days last);

  // message_requests.cpp

  /// Gives the message's number.
  Task<std::int64_t> accept(SessionKey session, Submission message);
  Task<Page<HostedMessage>> messages(SessionKey session, PageQuery page,
                                     std::optional<HostedMessage::Status> status,
                                     std::string idempotency_key);
  /// Returns whether there was a run to end.
  Task<bool> cancel(SessionKey session, Cancellation cancellation);

  // answer_requests.cpp

  Task<Page<HostedApproval>> approvals(std::string tenant, PageQuery page, std::string session);
  Task<HostedApproval> approval(std::string tenant, std::string id);
  Task<> send_result(SessionKey session, std::string call_id, ToolResult result);
  Task<> answer(std::string tenant, std::string id, Approval approval);
  /// Denies some approvals that are past their time. Returns whether there were any.
  Task<bool> expire_approvals();

  // For the runs. run_changes.cpp

  /// Gives nothing unless the session is running, with a lease on `node`.
  Task<std::optional<Assignment>> begin_run(SessionKey session, std::string node);
  /// Nothing while the approval is pending.
  Task<std::optional<Approval>> answer_to(std::string id);
  /// Whether no run has gone on from this approval yet.
  Task<bool> is_open(std::string id);
  Task<RunUpdates> updates(SessionKey session);
  /// Gives an ending if the tenant has reached a limit.
  Task<std::optional<Ending>> commit(const SessionKey& session, const std::string& node,
                                     std::int64_t expected, std::span<const Record> records,
                                     TableChanges changes);
  /// The same, for a run whose end cannot be recorded.
  Task<> post(const SessionKey& session, const std::string& node, TableChanges changes);
  /// The number of the session's last record; nothing if it was deleted.
  Task<std::optional<std::int64_t>> length_of(std::string session);
  /// The next few up to `last`, unverified and not yet decoded.
  Task<std::vector<std::pair<std::int64_t, std::string>>> records_after(std::string session,
                                                                        std::int64_t sequence,
                                                                        std::int64_t last);

 private:
  /// In the unit of `clock()`.
  [[nodiscard]] std::int64_t token_window() const;
  [[nodiscard]] Statements statements_of(const SessionKey& session, const std::string& node,
                                         TableChanges changes) const;
  /// Of a row with the tenant's `tokens` and `cost`.
  [[nodiscard]] std::optional<Ending> ending_for(const Row& spending) const;
  [[nodiscard]] HostError used_up(EndReason limit) const;
  [[noreturn]] void refuse(std::string_view reason) const;

  std::shared_ptr<SqlStore> store_;
  HostLimits limits_;
  const std::string& volume_;
};

}  // namespace tenter
