#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "store/network.hpp"
#include "store/statement.hpp"
#include "store/store.hpp"

namespace tenter {

class Signer;

/// The database is out of reach for now. A change that fails so may or may not have been made.
class Outage : public JournalError {
 public:
  explicit Outage(const std::string& message) : JournalError{Kind::unusable, message} {}
};

/// What a transaction has to itself. It changes nothing of another session, unless by a statement
/// that takes its own locks and waits for none.
struct Scope {
  Scope() = default;
  Scope(std::string session) : sessions{std::move(session)} {}
  Scope(std::string session, std::string tenant)
      : sessions{std::move(session)}, tenants{std::move(tenant)} {}

  std::vector<std::string> sessions;
  /// Those whose limits it checks.
  std::vector<std::string> tenants;
};

/// What a host keeps of the session `?1` goes with it. Its usage stays, and so do its unsent
/// webhooks, without their content.
inline constexpr std::array<std::string_view, 7> hosted_deletions{
    "UPDATE outbox SET body = bare WHERE session = ?1",
    "DELETE FROM hosted WHERE id = ?1",
    "DELETE FROM messages WHERE session = ?1",
    "DELETE FROM approvals WHERE session = ?1",
    "DELETE FROM labels WHERE session = ?1",
    "DELETE FROM cancellations WHERE session = ?1",
    "DELETE FROM documents WHERE session = ?1 AND session != ''"};

/// As much as a few steps write. A smaller write may still fit where those no longer do.
inline constexpr std::size_t trial_write_bytes = std::size_t{256} << 10U;

/// A store in a database, where a host can keep tables of its own and change them together with
/// the records. Each function is one transaction, and gives the rows of each statement. Several
/// loops may use it at a time.
class SqlStore : public JournalStore {
 public:
  virtual Task<std::vector<Rows>> query(Statements statements) = 0;
  /// Like `query`, on a connection apart, so that nothing but another scan waits for it. It sees
  /// what has been committed.
  virtual Task<std::vector<Rows>> scan(Statements statements) = 0;
  /// Those whose scopes have no tenants keep their order, with `claim` and `release` too.
  virtual Task<std::vector<Rows>> execute(Scope scope, Statements statements) = 0;
  /// `append`, which here claims no new session, and then `statements` in the session's scope.
  /// Gives nothing if the answer was lost, and the commit was then found to have been made.
  virtual Task<std::vector<Rows>> append_with(std::string session, std::int64_t expected,
                                              std::span<const Record> records,
                                              Statements statements) = 0;

  /// After a write has failed for a reason such as a full disk, it tries one to find out.
  virtual Task<bool> can_write();

  /// Whether several hosts can use it at a time.
  [[nodiscard]] virtual bool is_shared() const { return false; }
  /// Gives the way to the other hosts, until `stop_hosting`. A store that is not shared gives
  /// null, and refuses a second host.
  virtual Task<Network*> start_hosting() = 0;
  /// From now on, no commit waits for the database to come back.
  virtual void stop_waiting() {}
  virtual void stop_hosting() = 0;

  /// How the hosts of one process find what they have in common.
  std::weak_ptr<void> shared_by_hosts;
  /// Never null.
  std::shared_ptr<Signer> signer;

 protected:
  /// For any thread.
  void note_failed_write() { has_failed_to_write_ = true; }

 private:
  std::atomic<bool> has_failed_to_write_ = false;
  std::atomic<bool> is_trying_to_write_ = false;
};

}  // namespace tenter
