#include <array>

#include <fmt/format.h>

#include "journal/chain.hpp"
#include "journal/record_codec.hpp"
#include "journal/sql_store.hpp"
#include "journal/sqlite/claims.hpp"
#include "journal/sqlite/format.hpp"
#include "journal/sqlite/worker.hpp"
#include "posix/folders.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

// No session has this id or this key.
constexpr const char* hosting_claim = "";
constexpr std::int64_t hosting_key = INT64_MAX - 1;

Database open_exclusively(const fs::path& file, Claims& claims) {
  claims.begin_setup();
  Database database = open_journal(file, journal_migrations());
  claims.end_setup();
  return database;
}

/// The coroutines run on the loop, and all that they hand to the worker runs on its thread.
class SqliteStore final : public SqlStore {
 public:
  explicit SqliteStore(const fs::path& file)
      : claims_{fs::path{file} += ".lock"},
        database_{open_exclusively(file, claims_)},
        worker_{database_} {}

  Task<> append(std::string session, std::int64_t expected, std::vector<Record> records) override {
    bool created = false;
    co_await worker_.write(
        [&] {
          const std::int64_t key = append_now(session, expected, records);
          if (expected == 0) created = claims_.take(session, key);
        },
        // A rollback frees the key for another session.
        [&] {
          if (created) claims_.release(session);
        });
  }

  Task<std::vector<Rows>> append_with(std::string session, std::int64_t expected,
                                      std::span<const Record> records,
                                      Statements statements) override {
    std::vector<Rows> results;
    co_await worker_.write([&] {
      append_now(session, expected, records);
      results = run(statements);
    });
    co_return results;
  }

  Task<std::vector<Rows>> query(Statements statements) override {
    std::vector<Rows> results;
    co_await worker_.read([&] { results = run(statements); });
    co_return results;
  }

  Task<std::vector<Rows>> execute(Scope /*scope*/, Statements statements) override {
    std::vector<Rows> results;
    co_await worker_.write([&] { results = run(statements); });
    co_return results;
  }

  Task<Network*> start_hosting() override {
    co_await worker_.read([&] {
      if (claims_.take(hosting_claim, hosting_key)) return;
      throw JournalError{JournalError::Kind::busy,
                         fmt::format("another host is using the journal {}; stop it, or let both "
                                     "use PostgreSQL",
                                     database_.file().string())};
    });
    co_return nullptr;
  }

  void stop_hosting() override { release(hosting_claim); }

  Task<StoredSession> read(std::string session, std::int64_t after) override {
    StoredSession stored;
    co_await worker_.read([&] { stored = load(find(session), after); });
    co_return stored;
  }

  Task<std::vector<SessionSummary>> list(SessionQuery query) override {
    std::vector<SessionSummary> found;
    co_await worker_.read([&] { found = select(query); });
    co_return found;
  }

  Task<> claim(std::string session) override {
    bool taken = false;
    co_await worker_.read(
        [&] {
          taken = claims_.take(session, find(session).key);
          if (!taken) throw_busy(session);
        },
        [&] {
          if (taken) claims_.release(session);
        });
  }

  void release(const std::string& session) override {
    worker_.post([this, session] { claims_.release(session); });
  }

  Task<> erase(std::string session) override {
    co_await worker_.purge([&] {
      SessionRow row = find(session);
      // Whoever claims it after this check finds that its length has changed.
      if (claims_.is_held(session, row.key)) throw_busy(session);
      if (database_.query("SELECT 1 FROM hosted WHERE id = ? AND status != 'idle'")
              .with(session)
              .next())
        throw_busy(session);
      if (row.summary.status == deleted_status) return;
      database_.run("DELETE FROM hosted WHERE id = ?", session);
      database_.run("DELETE FROM messages WHERE session = ?", session);
      database_.run("DELETE FROM approvals WHERE session = ?", session);
      database_.run("DELETE FROM records WHERE session = ?", row.key);
      add(row, std::array{Record{record::Deleted{row.head}}});
    });
  }

 private:
  Rows run(const Statement& statement) {
    Query query = database_.query(statement.sql);
    // The last values may be for PostgreSQL alone.
    for (int position = 1; position <= query.parameters(); ++position) {
      const Statement::Value& value = statement.values.at(position - 1);
      const auto* number = std::get_if<std::int64_t>(&value);
      number ? query.bind(position, *number) : query.bind(position, std::get<std::string>(value));
    }
    Rows rows;
    while (query.next()) {
      Row& row = rows.emplace_back();
      row.texts.reserve(query.columns());
      for (int column = 0; column < query.columns(); ++column)
        row.texts.emplace_back(query.text(column));
    }
    return rows;
  }

  std::vector<Rows> run(const Statements& statements) {
    std::vector<Rows> results;
    for (const Statement& statement : statements) results.push_back(run(statement));
    return results;
  }

  SessionRow find(const std::string& session) {
    static const std::string sql =
        fmt::format("SELECT {} FROM sessions WHERE id = ?1", SessionRow::columns);
    Query found = database_.query(sql);
    if (!found.with(session).next()) throw_not_found(session);
    return SessionRow::of(found);
  }

  /// Gives the session's key.
  std::int64_t append_now(const std::string& session, std::int64_t expected,
                          std::span<const Record> records) {
    if (expected == 0) database_.run("INSERT OR IGNORE INTO sessions (id) VALUES (?)", session);
    SessionRow row = find(session);
    if (row.length != expected) throw_busy(session);
    add(row, records);
    return row.key;
  }

  void add(SessionRow& row, std::span<const Record> records) {
    const SessionSummary& summary = row.summary;
    bool summary_changed = false;
    for (const Record& record : records) {
      const std::string body = encode(record);
      summary_changed |= row.extend(record, body);
      database_.run("INSERT INTO records VALUES (?, ?, ?, ?)", row.key, row.length, body, row.head);
    }
    database_.run("UPDATE sessions SET length = ?, head = ?, steps = ? WHERE key = ?", row.length,
                  row.head, summary.steps, row.key);
    if (!summary_changed) return;  // Most commits so leave the indexes alone.
    database_.run(
        "UPDATE sessions SET workspace = ?, title = ?, status = ?, created = ?, updated = ? WHERE "
        "key = ?",
        summary.workspace, summary.title, summary.status, ticks_of(summary.created),
        ticks_of(summary.updated), row.key);
  }

  StoredSession load(const SessionRow& session, std::int64_t after) {
    const bool claimed = claims_.is_held(session.summary.session_id, session.key);
    ChainReader chain{session, after};
    Query row = database_.query(
        "SELECT sequence, body, digest FROM records WHERE session = ? AND sequence >= ? ORDER BY "
        "sequence");
    row.with(session.key, after);
    while (row.next() && chain.take(row.integer(0), row.text(1), row.text(2))) {
    }
    return chain.finish(claimed);
  }

  std::vector<SessionSummary> select(const SessionQuery& query) {
    const std::string sql = select_sessions(query, "NULL");
    std::vector<SessionSummary> found;
    for (const Row& row : run(bind_session_query(sql, query))) {
      SessionRow session = SessionRow::of(row);
      if (session.summary.status == running_status &&
          !claims_.is_held(session.summary.session_id, session.key)) {
        session.summary.status = interrupted_status;
      }
      found.push_back(std::move(session.summary));
    }
    return found;
  }

  Claims claims_;
  Database database_;
  DatabaseWorker worker_;
};

}  // namespace

Journal Journal::sqlite(const fs::path& file) {
  try {
    // Resolved, so that every name for the file leads to the same claims.
    const fs::path real = weakly_canonical(absolute(file));
    create_private_folders(real.parent_path());
    return Journal{std::make_shared<SqliteStore>(real)};
  } catch (const std::system_error& error) {
    throw JournalError{
        JournalError::Kind::unusable,
        fmt::format("cannot open the journal ({}); choose a folder that you can write to",
                    error.what())};
  }
}

}  // namespace tenter
