#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tenter/runtime/session_host.hpp>

#include "journal/sql_store.hpp"
#include "session/supervisor.hpp"

namespace tenter {

/// What a session's next turn has to do.
struct Orders {
  std::string workspace;
  /// The message whose run this is. It has its text unless the run has taken it already.
  std::int64_t current = 0;
  std::optional<std::string> prompt;
  std::vector<Letter> steering;
  /// By the approval's id.
  std::map<std::string, Approval> answers;
  bool cancelled = false;
  /// A later message interrupts it.
  bool superseded = false;
  int crashes = 0;
  /// The tenant's, in the present window.
  std::int64_t tokens = 0;
};

/// What a commit of records means for the host's tables.
struct Posting {
  std::vector<std::int64_t> taken_messages;
  /// Calls of the latest reply, by index, that need their approvals no longer.
  std::vector<std::size_t> settled_calls;
  std::vector<std::pair<std::size_t, PendingApproval>> questions;
  std::int64_t tokens = 0;
  /// If the run has finished, or waits.
  std::optional<RunResult> result;
};

struct Balance {
  /// The session is queued again.
  bool has_more_work = false;
  bool is_out_of_tokens = false;
};

struct Receipt {
  std::int64_t number = 0;
  bool is_repeat = false;
  /// The message whose run an interruption cancels, or 0.
  std::int64_t interrupted = 0;
};

/// The host's tables: whose each session is, its status, its messages and its approvals. Every
/// change is one transaction that checks its own conditions, so no decision rests on what a
/// process remembers.
class Ledger {
 public:
  static constexpr std::size_t records_per_page = 32;

  Ledger(std::shared_ptr<SqlStore> store, const HostLimits& limits)
      : store_{std::move(store)}, limits_{limits} {}

  // For tenants. ledger_requests.cpp

  Task<HostedSession> create(std::string tenant, std::string workspace);
  Task<HostedSession> find(SessionKey session);
  Task<Page<HostedSession>> sessions(std::string tenant, PageQuery page,
                                     std::optional<SessionStatus> status);
  Task<Receipt> accept(SessionKey session, Submission message);
  /// Gives the message whose run is to end, or 0.
  Task<std::int64_t> cancel(SessionKey session);
  Task<Page<HostedApproval>> approvals(std::string tenant, PageQuery page);
  /// Gives the approval's session.
  Task<std::string> answer(std::string tenant, std::string id, Approval approval);
  Task<std::map<SessionStatus, std::int64_t>> census();

  // For the runs. ledger_runs.cpp

  /// Counts a crash against each session that was running, and gives all that have work.
  Task<std::vector<SessionKey>> recover();
  /// Marks a queued session as running. Gives nothing for any other.
  Task<std::optional<Orders>> begin_turn(SessionKey session);
  Task<Balance> commit(const SessionKey& session, std::int64_t expected,
                       std::span<const Record> records, Posting posting);
  /// The same, for a run whose end cannot be recorded.
  Task<Balance> post(const SessionKey& session, Posting posting);
  /// Queues a running session again.
  Task<> put_back(std::string session, bool crashed);
  /// Denies the approvals that are past their time, and gives their sessions.
  Task<std::vector<SessionKey>> expire_approvals();
  /// The next few, unverified and not yet decoded.
  Task<std::vector<std::pair<std::int64_t, std::string>>> records_after(std::string session,
                                                                        std::int64_t sequence);

  [[nodiscard]] bool is_out_of_tokens(std::int64_t used) const {
    return limits_.tokens_per_tenant > 0 && used >= limits_.tokens_per_tenant;
  }
  [[nodiscard]] HostError out_of_tokens() const;

 private:
  [[nodiscard]] std::int64_t token_period() const;
  [[nodiscard]] Statements statements_of(const SessionKey& session, const Posting& posting) const;
  [[nodiscard]] Balance balance_of(const Posting& posting, const std::vector<Rows>& results) const;
  [[noreturn]] void refuse(std::string_view reason) const;

  std::shared_ptr<SqlStore> store_;
  HostLimits limits_;
};

/// Times are stored as microseconds since 1970.
inline std::int64_t ticks_from_now(Duration later = {}) {
  using std::chrono::microseconds;
  return std::chrono::system_clock::now().time_since_epoch() / microseconds{1} +
         later / microseconds{1};
}

}  // namespace tenter
