#include <array>
#include <atomic>
#include <mutex>
#include <unordered_map>

#include <fmt/format.h>

#include <tenter/io/random.hpp>

#include "async/blocking.hpp"
#include "async/uncancellable.hpp"
#include "evidence/damage.hpp"
#include "posix/user_folders.hpp"
#include "postgres/commit_lane.hpp"
#include "postgres/format.hpp"
#include "postgres/lane.hpp"
#include "postgres/notices.hpp"
#include "process/database_password.hpp"
#include "search/indexer.hpp"
#include "store/chain.hpp"

namespace tenter::postgres {
namespace {

using Use = Connection::Use;

/// The node that has claimed a session, if its lease lasts.
constexpr std::string_view live_holder =
    "(SELECT id FROM nodes WHERE id = holder AND expires >= clock())";

/// The sessions that this process has claimed, each with the lease under which it did.
class OwnClaims {
 public:
  void add(const std::string& session, const std::string& node) {
    const std::scoped_lock lock{mutex_};
    if (!nodes_.emplace(session, node).second) throw_busy(session);
  }

  /// Empty if it is not claimed.
  [[nodiscard]] std::string node_of(const std::string& session) const {
    const std::scoped_lock lock{mutex_};
    const auto found = nodes_.find(session);
    return found == nodes_.end() ? "" : found->second;
  }

  /// `release` is called with the node, before anybody can claim the session again.
  void remove(const std::string& session, std::invocable<const std::string&> auto release) {
    const std::scoped_lock lock{mutex_};
    if (const auto claim = nodes_.extract(session)) release(claim.mapped());
  }

 private:
  mutable std::mutex mutex_;
  std::unordered_map<std::string, std::string> nodes_;
};

/// The coroutines run on a loop. Each lane is a connection, and has a thread to itself.
class PostgresStore final : public SqlStore {
 public:
  PostgresStore(std::string url, const PostgresOptions& options,
                const std::shared_ptr<Signer>& keys)
      : address_{std::move(url), "tenter " + random_id(12)},
        common_channel_{options.may_set_up ? set_up(address_, migrations())
                                           : require_set_up(address_)},
        lease_{address_, process_, options.lease},
        commits_{address_, lease_, *keys} {
    signer = keys;
    if (!signer->has_key_file()) signer->note_missing_key(is_signed());
    address_.is_given_up = [this] { return is_leaving_ && !lease_.status().is_connected; };
    address_.on_failed_write = [this] { note_failed_write(); };
  }

  Task<> append(std::string session, std::int64_t expected, std::vector<Record> records) override {
    if (expected > 0) {
      co_await append_with(std::move(session), expected, records, {});
      co_return;
    }
    // A later commit may be queued before this one has ended, and must not overtake it.
    if (!lease_.status().is_sure) co_await lease_.node();
    const std::string node = lease_.status().node;
    claims_.add(session, node);
    try {
      co_await commits_.append({session, 0, records, {}, node});
    } catch (...) {
      release(session);
      throw;
    }
    indexer_.note_commit(records.size());
  }

  Task<std::vector<Rows>> append_with(std::string session, std::int64_t expected,
                                      std::span<const Record> records,
                                      Statements statements) override {
    const std::string holder = expected > 0 ? claims_.node_of(session) : "";
    if (expected > 0 && holder.empty()) throw_busy(session);
    std::vector<Rows> results = co_await commits_.append(
        {std::move(session), expected, records, std::move(statements), holder});
    indexer_.note_commit(records.size());
    co_return results;
  }

  Task<std::vector<Rows>> query(Statements statements) override {
    return reads_.run({}, std::move(statements));
  }

  Task<std::vector<Rows>> scan(Statements statements) override {
    return scans_.run({}, std::move(statements));
  }

  /// Whoever checks a tenant's limits waits for all others who do, so that has a lane apart.
  Task<std::vector<Rows>> execute(Scope scope, Statements statements) override {
    Lane& lane = scope.tenants.empty() ? changes_ : admissions_;
    return lane.run(std::move(scope), std::move(statements));
  }

  [[nodiscard]] bool is_shared() const override { return true; }

  [[nodiscard]] std::filesystem::path signing_key_file() const override {
    return signer->private_file();
  }

  Task<Network*> start_hosting() override {
    if (notices_) {
      throw JournalError{JournalError::Kind::busy,
                         "another host is using this Journal; open one for each host"};
    }
    co_await lease_.node();
    is_leaving_ = false;
    commits_.set_patient(true);
    // A database that is short of connections must stop the start, and not stall the work.
    co_await commits_.connect();
    for (Lane* lane : {&admissions_, &changes_, &reads_}) co_await lane->run({}, {});
    auto notices = std::make_unique<Notices>(address_, lease_, common_channel_, process_);
    co_await blocking([&] { notices->start(); });
    notices_ = std::move(notices);
    indexer_.start();
    co_return notices_.get();
  }

  void stop_waiting() override {
    is_leaving_ = true;
    commits_.set_patient(false);
  }

  void stop_hosting() override { notices_.reset(); }

  Task<StoredSession> read(std::string session) override {
    const auto found = co_await query({find(session), Statement{R"(
      SELECT sequence, body, digest FROM records
      WHERE session = (SELECT key FROM sessions WHERE id = ?1) ORDER BY sequence)",
                                                                session}});
    if (found[0].empty()) throw_not_found(session);
    const bool claimed = is_claimed(found[0][0]);
    co_return co_await computing([&] {
      SessionRow row = SessionRow::of(found[0][0]);
      row.seal = found[0][0].text("seal");
      ChainReader chain{session};
      chain.take(found[1], row);
      StoredSession stored = chain.finish(row, claimed);
      signer->check_seal(row, stored);
      return stored;
    });
  }

  Task<std::vector<SessionSummary>> list(SessionQuery wanted) override {
    const std::string sql = select_sessions(wanted, live_holder);
    const auto found = co_await query({bind_session_query(sql, wanted)});
    std::vector<SessionSummary> sessions;
    for (const Row& row : found[0]) {
      SessionSummary& session = sessions.emplace_back(SessionRow::of(row).summary);
      if (session.status == running_status && !is_claimed(row)) session.status = interrupted_status;
    }
    co_return sessions;
  }

  Task<> claim(std::string session) override {
    static const std::string sql = fmt::format(
        "UPDATE sessions SET holder = ?2 WHERE id = ?1 AND coalesce({}, ?2) = ?2 RETURNING 1",
        live_holder);
    const std::string node = co_await lease_.node();
    claims_.add(session, node);
    try {
      const auto results =
          co_await execute({session}, {Statement{sql, session, node},
                                       Statement{"SELECT 1 FROM sessions WHERE id = ?1", session}});
      if (results[1].empty()) throw_not_found(session);
      if (results[0].empty()) throw_busy(session);
    } catch (...) {
      release(session);
      throw;
    }
  }

  void release(const std::string& session) override {
    claims_.remove(session, [&](const std::string& node) {
      changes_.post({session},
                    {Statement{"UPDATE sessions SET holder = NULL WHERE id = ?1 AND holder = ?2",
                               session, node}});
    });
  }

  Task<> erase(std::string session) override {
    co_await claim(session);
    std::exception_ptr failure;
    try {
      co_await erase_claimed(session);
    } catch (...) {
      failure = std::current_exception();
    }
    release(session);
    if (failure) std::rethrow_exception(failure);
  }

 private:
  static Statement find(const std::string& session) {
    // Format 1, which is read without a migration, has no column `seal`.
    static const std::string sql = fmt::format(
        "SELECT {}, {} AS holder, to_jsonb(sessions) ->> 'seal' AS seal FROM sessions WHERE id = "
        "?1",
        SessionRow::columns, live_holder);
    return Statement{sql, session};
  }

  /// Blocks. Format 1 has no table of signatures.
  [[nodiscard]] bool is_signed() const {
    Connection reader{address_, Use::read};
    const auto finds = [&](std::string_view sql) {
      return !reader.transact({Statement{sql}})[0].empty();
    };
    return finds("SELECT 1 FROM format WHERE version > 1") &&
           finds("SELECT 1 FROM signatures LIMIT 1");
  }

  /// Our own release may still be on its way.
  [[nodiscard]] bool is_claimed(const Row& row) const {
    const std::string& holder = row.text("holder");
    if (!holder.starts_with(process_)) return !holder.empty();
    return !claims_.node_of(SessionRow::of(row).summary.session_id).empty();
  }

  Task<> erase_claimed(const std::string& session) {
    Statements reads{find(session), Statement{"SELECT max(version) AS version FROM format"}};
    const auto found = co_await query(std::move(reads));
    const SessionRow row = SessionRow::of(found[0].at(0));
    if (row.summary.status == deleted_status) co_return;
    if (std::cmp_less(found[1].at(0).integer("version"), migrations().size())) {
      throw JournalError{JournalError::Kind::unusable,
                         "the database has an older format; start a node of this version, which "
                         "migrates it, and delete the session then"};
    }
    const std::string damage = co_await uncancellable(find_damage(*this, session));
    const std::array last{Record{record::Deleted{row.head}}};
    Statements deletions{Statement{
        "SELECT insist(NOT EXISTS (SELECT 1 FROM hosted WHERE id = ?1 AND status != 'idle'))",
        session}};
    for (const std::string_view sql : hosted_deletions) deletions.emplace_back(sql, session);
    deletions.emplace_back("DELETE FROM records WHERE session = ?1 AND sequence != ?2", row.key,
                           row.length + 1);
    Commit deletion{
        session, row.length, last, std::move(deletions), claims_.node_of(session), !damage.empty()};
    co_await commits_.append(std::move(deletion));
    indexer_.note_commit(last.size());
  }

  /// Also the name of its channel.
  std::string process_ = random_id(24);
  Address address_;
  std::string common_channel_;
  Lease lease_;
  std::atomic<bool> is_leaving_ = false;
  OwnClaims claims_;
  CommitLane commits_;
  Lane admissions_{address_, Use::write};
  Lane changes_{address_, Use::write};
  Lane reads_{address_, Use::read};
  Lane scans_{address_, Use::read};
  std::unique_ptr<Notices> notices_;
  BackgroundIndexer indexer_{*this};
};

}  // namespace
}  // namespace tenter::postgres

namespace tenter {

Journal Journal::postgres(std::string url, const PostgresOptions& options) {
  if (options.lease < std::chrono::seconds{1} || options.lease > std::chrono::hours{24})
    throw std::invalid_argument{"a lease lasts from a second to a day; choose one in between"};
  withhold_database_password();
  const auto signer = std::make_shared<Signer>(options.signing, find_state_folder({}));
  return Journal{std::make_shared<postgres::PostgresStore>(std::move(url), options, signer)};
}

}  // namespace tenter
