#include <array>

#include <fmt/format.h>

#include "journal/record_codec.hpp"
#include "journal/sql_store.hpp"
#include "journal/sqlite/claims.hpp"
#include "journal/sqlite/format.hpp"
#include "journal/sqlite/worker.hpp"
#include "journal/store.hpp"
#include "posix/folders.hpp"
#include "text/digest.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using std::chrono::microseconds;

constexpr std::string_view select_sessions =
    "SELECT key, length, head, id, workspace, title, status, steps, created, updated FROM sessions";

// No session has this id or this key.
constexpr const char* hosting_claim = "";
constexpr std::int64_t hosting_key = INT64_MAX - 1;

struct SessionRow {
  std::int64_t key = 0;
  /// With `head`, this shows if records were taken off the end.
  std::int64_t length = 0;
  std::string head;
  SessionSummary summary;
};

std::int64_t ticks_of(WallTime time) {
  return time.time_since_epoch() / microseconds{1};
}

SessionRow session_row(const Query& row) {
  const auto text = [&](int column) { return std::string{row.text(column)}; };
  const auto time = [&](int column) { return WallTime{microseconds{row.integer(column)}}; };
  return {row.integer(0),
          row.integer(1),
          text(2),
          {text(3), text(4), text(5), text(6), static_cast<int>(row.integer(7)), time(8), time(9)}};
}

/// Binds a record to all before it, to its session and to its place.
std::string digest_of(std::string_view previous, std::string_view session, std::int64_t sequence,
                      std::string_view body) {
  return sha256({previous, "\n", session, "\n", std::to_string(sequence), "\n", body});
}

bool agrees(const SessionSummary& listed, std::span<const Record> records) {
  SessionSummary summary;
  for (const Record& record : records) summarise(record, summary);
  if (listed.status != summary.status || listed.title != summary.title) return false;
  return summary.status == deleted_status ||
         (listed.workspace == summary.workspace && listed.steps == summary.steps);
}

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
    co_await append_with(std::move(session), expected, records, {});
  }

  Task<std::vector<Rows>> append_with(std::string session, std::int64_t expected,
                                      std::span<const Record> records,
                                      Statements statements) override {
    std::vector<Rows> results;
    bool created = false;
    co_await worker_.write(
        [&] {
          if (expected == 0)
            database_.run("INSERT OR IGNORE INTO sessions (id) VALUES (?)", session);
          SessionRow row = find(session);
          if (row.length != expected) throw_busy(session);
          if (expected == 0) created = claims_.take(session, row.key);
          add(row, records);
          results = run(statements);
        },
        // A rollback frees the key for another session.
        [&] {
          if (created) claims_.release(session);
        });
    co_return results;
  }

  Task<std::vector<Rows>> query(Statements statements) override {
    std::vector<Rows> results;
    co_await worker_.read([&] { results = run(statements); });
    co_return results;
  }

  Task<std::vector<Rows>> execute(Statements statements) override {
    std::vector<Rows> results;
    co_await worker_.write([&] { results = run(statements); });
    co_return results;
  }

  Task<> claim_hosting() override {
    co_await worker_.read([&] {
      if (claims_.take(hosting_claim, hosting_key)) return;
      throw JournalError{JournalError::Kind::busy,
                         fmt::format("another host is using the journal {}; stop it, or give this "
                                     "one a state folder of its own",
                                     database_.file().string())};
    });
  }

  void release_hosting() override { release(hosting_claim); }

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
    co_await worker_.write([&] {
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
  std::vector<Rows> run(const Statements& statements) {
    std::vector<Rows> results;
    for (const Statement& statement : statements) {
      Query query = database_.query(statement.sql);
      for (int position = 0; const Statement::Value& value : statement.values)
        std::visit([&](const auto& given) { query.bind(++position, given); }, value);
      for (Rows& rows = results.emplace_back(); query.next();) {
        Row& row = rows.emplace_back();
        for (int column = 0; column < query.columns(); ++column)
          row.texts.emplace_back(query.text(column));
      }
    }
    return results;
  }

  SessionRow find(const std::string& session) {
    static const std::string sql = fmt::format("{} WHERE id = ?", select_sessions);
    Query row = database_.query(sql);
    if (!row.with(session).next()) throw_not_found(session);
    return session_row(row);
  }

  void add(SessionRow& row, std::span<const Record> records) {
    SessionSummary& summary = row.summary;
    bool summary_changed = false;
    for (const Record& record : records) {
      const std::string body = encode(record);
      row.head = digest_of(row.head, summary.session_id, ++row.length, body);
      database_.run("INSERT INTO records VALUES (?, ?, ?, ?)", row.key, row.length, body, row.head);
      summary_changed |= summarise(record, summary);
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
    const std::string& id = session.summary.session_id;
    after = std::min(after, session.length);
    StoredSession stored{.length = after, .claimed = claims_.is_held(id, session.key)};
    Query row = database_.query(
        "SELECT sequence, body, digest FROM records WHERE session = ? AND sequence >= ? ORDER BY "
        "sequence");
    row.with(session.key, after);
    while (stored.damage.empty() && row.next()) {
      if (after > 0 && row.integer(0) == after) {
        stored.head = row.text(2);
      } else {
        stored.damage = take_record(session, row, stored);
      }
    }
    if (!stored.damage.empty()) return stored;
    if (stored.length < session.length) {
      stored.damage = fmt::format("record {} of {} was removed", stored.length + 1, session.length);
    } else if (stored.length > session.length || stored.head != session.head) {
      stored.damage =
          fmt::format("record {} is not the session's last as it was stored", stored.length);
    } else if (after == 0 && !agrees(session.summary, stored.records)) {
      stored.damage = "its entry in the list of sessions was changed";
    }
    return stored;
  }

  /// Gives what is wrong with the record, or else adds it.
  static std::string take_record(const SessionRow& session, const Query& row,
                                 StoredSession& stored) {
    const std::int64_t sequence = row.integer(0);
    const auto damage = [&](std::int64_t at, std::string_view what) {
      return fmt::format("record {} of {} was {}", at, session.length, what);
    };
    Record record;
    try {
      record = decode(row.text(1));
    } catch (const std::exception&) {
      return damage(sequence, "changed");
    }
    const auto* deletion = stored.records.empty() ? record.as<record::Deleted>() : nullptr;
    if (!deletion && sequence != stored.length + 1) return damage(stored.length + 1, "removed");
    const std::string& previous = deletion ? deletion->head : stored.head;
    if (digest_of(previous, session.summary.session_id, sequence, row.text(1)) != row.text(2)) {
      return damage(sequence, "changed");
    }
    stored.length = sequence;
    stored.head = row.text(2);
    stored.records.push_back(std::move(record));
    return {};
  }

  std::vector<SessionSummary> select(const SessionQuery& query) {
    // Only the conditions that are asked for appear, so that each form has its index.
    Query row = database_.query(
        fmt::format("{} WHERE updated < ?3 AND status != ?4{}{} ORDER BY updated DESC LIMIT ?5",
                    select_sessions, query.session_id.empty() ? "" : " AND id = ?1",
                    query.workspace.empty() ? "" : " AND workspace = ?2"));
    row.with(query.session_id, query.workspace.native(),
             ticks_of(query.updated_before.value_or(WallTime::max())),
             query.include_deleted ? "-" : deleted_status,
             static_cast<std::int64_t>(std::min<std::size_t>(query.limit, INT64_MAX)));
    std::vector<SessionSummary> found;
    while (row.next()) {
      SessionRow session = session_row(row);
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
