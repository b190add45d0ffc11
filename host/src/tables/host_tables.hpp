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

/// SQL for the message whose run is unfinished, or else the one that is next. `?1` is the session,
/// and `?2` its tenant.
inline constexpr std::string_view present_message = R"(coalesce(message, (
  SELECT number FROM messages WHERE tenant = ?2 AND session = ?1 AND pending = 1
  ORDER BY if_busy = 'interrupt' DESC, number LIMIT 1)))";

/// What a session's next run has to do, or to go on with.
struct Assignment {
  std::string workspace;
  /// The message whose run this is. It has its text unless the run has taken it already.
  std::int64_t current = 0;
  std::optional<std::string> prompt;
  std::vector<QueuedMessage> steering;
  /// By the approval's id.
  std::map<std::string, Approval> answers;
  bool cancelled = false;
  /// A later message interrupts it.
  bool superseded = false;
  int crashes = 0;
  /// The tenant's, in the present window.
  std::int64_t tokens = 0;
  /// The other nodes that have readers of its events.
  std::vector<std::string> reader_nodes;
};

/// What has come for a session while it runs.
struct RunUpdates {
  /// The message whose run is to end, or 0.
  std::int64_t cancelled = 0;
  std::vector<QueuedMessage> steering;
};

/// What a commit of records means for the host's tables.
struct TableChanges {
  std::vector<std::int64_t> taken_messages;
  /// Calls of the latest reply, by index, that need their approvals no longer.
  std::vector<std::size_t> settled_calls;
  std::vector<std::pair<std::size_t, PendingApproval>> questions;
  std::int64_t tokens = 0;
  /// If the run has finished, or waits for an approval.
  std::optional<RunResult> result;
};

/// The host's tables: whose each session is, its status, its messages and its approvals. Every
/// change is one transaction that checks its own conditions, so no decision rests on what a
/// process remembers. Which node has which session is `Leases`'s part.
class HostTables {
 public:
  static constexpr std::size_t records_per_page = 32;

  HostTables(std::shared_ptr<SqlStore> store, const HostLimits& limits, const std::string& volume)
      : store_{std::move(store)}, limits_{limits}, volume_{volume} {}

  // For tenants. tenant_requests.cpp

  Task<HostedSession> create(record::Opened opened);
  Task<HostedSession> find(SessionKey session);
  Task<Page<HostedSession>> sessions(std::string tenant, PageQuery page,
                                     std::optional<SessionStatus> status);
  /// Gives the message's number.
  Task<std::int64_t> accept(SessionKey session, Submission message);
  /// Returns whether there was a run to end.
  Task<bool> cancel(SessionKey session);
  Task<Page<HostedApproval>> approvals(std::string tenant, PageQuery page);
  Task<> answer(std::string tenant, std::string id, Approval approval);
  /// Denies some approvals that are past their time. Returns whether there were any.
  Task<bool> expire_approvals();
  Task<std::map<SessionStatus, std::int64_t>> count_by_status();

  // For the runs. run_changes.cpp

  /// Gives nothing unless the session is running, with a lease on `node`.
  Task<std::optional<Assignment>> begin_run(SessionKey session, std::string node);
  /// Nothing while the approval is pending.
  Task<std::optional<Approval>> answer_to(std::string id);
  /// Whether no run has gone on from this approval yet.
  Task<bool> is_open(std::string id);
  Task<RunUpdates> updates(SessionKey session);
  /// Returns whether that has used up the tenant's tokens.
  Task<bool> commit(const SessionKey& session, const std::string& node, std::int64_t expected,
                    std::span<const Record> records, TableChanges changes);
  /// The same, for a run whose end cannot be recorded.
  Task<> post(const SessionKey& session, const std::string& node, TableChanges changes);
  /// The number of the session's last record; nothing if it was deleted.
  Task<std::optional<std::int64_t>> length_of(std::string session);
  /// The next few up to `last`, unverified and not yet decoded.
  Task<std::vector<std::pair<std::int64_t, std::string>>> records_after(std::string session,
                                                                        std::int64_t sequence,
                                                                        std::int64_t last);

  [[nodiscard]] bool is_out_of_tokens(std::int64_t used) const {
    return limits_.tokens_per_tenant > 0 && used >= limits_.tokens_per_tenant;
  }
  [[nodiscard]] HostError out_of_tokens() const;

 private:
  /// In the unit of `clock()`.
  [[nodiscard]] std::int64_t token_window() const;
  [[nodiscard]] Statements statements_of(const SessionKey& session, const std::string& node,
                                         const TableChanges& changes) const;
  [[noreturn]] void refuse(std::string_view reason) const;

  std::shared_ptr<SqlStore> store_;
  HostLimits limits_;
  const std::string& volume_;
};

}  // namespace tenter
