#include <unistd.h>

#include <array>
#include <mutex>

#include <fmt/format.h>

#include <tenter/io/files.hpp>

#include "async/blocking.hpp"
#include "async/uncancellable.hpp"
#include "evidence/damage.hpp"
#include "records/record_codec.hpp"
#include "search/indexer.hpp"
#include "signing/signer.hpp"
#include "sqlite/claims.hpp"
#include "sqlite/format.hpp"
#include "sqlite/worker.hpp"
#include "store/chain.hpp"
#include "store/sql_store.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

// No session has this id or this key.
constexpr const char* hosting_claim = "";
constexpr std::int64_t hosting_key = INT64_MAX - 1;
/// So much of a session is read at a time. Other sessions' work goes on between the pages.
constexpr std::size_t page_bytes = std::size_t{1} << 20U;

Database open_exclusively(const fs::path& file, Claims& claims) {
  claims.begin_setup();
  Database database = open_journal(file, journal_migrations());
  claims.end_setup();
  return database;
}

/// SQLite also has to make files beside it, unless another process has.
bool is_read_only(const fs::path& file) {
  const auto is_writable = [](const fs::path& path) { return ::access(path.c_str(), W_OK) == 0; };
  return exists(file) && !(is_writable(file) && (is_writable(file.parent_path()) ||
                                                 is_writable(fs::path{file} += "-shm")));
}

bool is_disk_full(const fs::path& file) {
  std::error_code unknown;
  const fs::space_info disk = fs::space(file, unknown);
  return !unknown && disk.capacity > 0 &&
         (::geteuid() == 0 ? disk.free : disk.available) < trial_write_bytes;
}

/// The coroutines run on a loop, and all that they hand to the worker runs on its thread.
class SqliteStore final : public SqlStore {
 public:
  SqliteStore(const fs::path& file, const std::shared_ptr<Signer>& keys)
      : is_read_only_{is_read_only(file)},
        claims_{fs::path{file} += ".lock", is_read_only_},
        database_{is_read_only_ ? open_read_only_journal(file) : open_exclusively(file, claims_)},
        signing_{*keys},
        worker_{database_, [this] { abandon_write(); }, [this] { store_signatures(); }},
        indexer_{*this, database_.integer("SELECT max(rowid) FROM records")} {
    signer = keys;
    if (!signer->has_key_file())
      signer->note_missing_key(database_.integer("SELECT 1 FROM signatures LIMIT 1") == 1);
  }

  [[nodiscard]] fs::path signing_key_file() const override { return signer->private_file(); }

  Task<> append(std::string session, std::int64_t expected, std::vector<Record> records) override {
    require_writable();
    bool created = false;
    co_await worker_.write(
        [&] {
          const std::int64_t key = append_now(session, expected, records);
          if (expected == 0) created = claims_.take(session, key);
        },
        // A rollback frees the key for another session.
        [&] {
          if (std::exchange(created, false)) claims_.release(session);
        });
    indexer_.note_commit(records.size());
  }

  Task<std::vector<Rows>> append_with(std::string session, std::int64_t expected,
                                      std::span<const Record> records,
                                      Statements statements) override {
    std::vector<Rows> results;
    co_await worker_.write([&] {
      append_now(session, expected, records);
      results = run(database_, statements);
    });
    indexer_.note_commit(records.size());
    co_return results;
  }

  Task<std::vector<Rows>> query(Statements statements) override {
    std::vector<Rows> results;
    co_await worker_.read([&] { results = run(database_, statements); });
    co_return results;
  }

  Task<std::vector<Rows>> scan(Statements statements) override {
    if (is_read_only_) co_return co_await query(std::move(statements));
    Scanner& apart = scanner();
    std::vector<Rows> results;
    co_await apart.worker.read([&] { results = run(apart.database, statements); });
    co_return results;
  }

  Task<std::vector<Rows>> execute(Scope /*scope*/, Statements statements) override {
    std::vector<Rows> results;
    co_await worker_.write([&] { results = run(database_, statements); });
    co_return results;
  }

  /// A full disk counts before any write has met it.
  Task<bool> can_write() override {
    if (co_await blocking([this] { return is_disk_full(database_.file()); })) co_return false;
    co_return co_await SqlStore::can_write();
  }

  Task<Network*> start_hosting() override {
    require_writable();
    bool taken = false;
    co_await worker_.read(
        [&] {
          taken = claims_.take(hosting_claim, hosting_key);
          if (taken) return;
          throw JournalError{
              JournalError::Kind::busy,
              fmt::format("another host is using the journal {}; stop it, or let both "
                          "use PostgreSQL",
                          database_.file().string())};
        },
        [&] {
          if (std::exchange(taken, false)) claims_.release(hosting_claim);
        });
    indexer_.start();
    co_return nullptr;
  }

  void stop_hosting() override { release(hosting_claim); }

  Task<StoredSession> read(std::string session) override {
    return uncancellable(read_pages(std::move(session)));
  }

  Task<std::vector<SessionSummary>> list(SessionQuery query) override {
    std::vector<SessionSummary> found;
    co_await worker_.read([&] { found = select(query); });
    co_return found;
  }

  Task<> claim(std::string session) override {
    require_writable();
    bool taken = false;
    co_await worker_.read(
        [&] {
          taken = claims_.take(session, find(session).key);
          if (!taken) throw_busy(session);
        },
        [&] {
          if (std::exchange(taken, false)) claims_.release(session);
        });
  }

  void release(const std::string& session) override {
    worker_.post([this, session] { claims_.release(session); });
  }

  Task<> erase(std::string session) override {
    require_writable();
    const std::string damage = co_await uncancellable(find_damage(*this, session));
    co_await worker_.purge([&] {
      SessionRow row = find(session);
      // Whoever claims it after this check finds that its length has changed.
      if (claims_.is_held(session, row.key)) throw_busy(session);
      if (database_.query("SELECT 1 FROM hosted WHERE id = ? AND status != 'idle'")
              .with(session)
              .next())
        throw_busy(session);
      if (row.summary.status == deleted_status) return;
      for (const std::string_view sql : hosted_deletions) database_.run(sql, session);
      database_.run("DELETE FROM records WHERE session = ?", row.key);
      add(row, std::array{Record{record::Deleted{row.head}}}, !damage.empty());
    });
  }

 private:
  struct Page {
    SessionRow session;
    bool claimed = false;
    Rows records;
    bool is_last = false;
  };

  struct Scanner {
    explicit Scanner(const fs::path& file) : database{file} {}

    Database database;
    DatabaseWorker worker{database};
  };

  void require_writable() const {
    if (!is_read_only_) return;
    throw JournalError{JournalError::Kind::unusable,
                       fmt::format("the journal {} is read-only; choose a folder that you can "
                                   "write to",
                                   database_.file().string())};
  }

  Scanner& scanner() {
    const std::scoped_lock lock{scanner_mutex_};
    return scanner_ ? *scanner_ : scanner_.emplace(database_.file());
  }

  /// Hashing and decoding, which take most of the time, are left to another thread.
  Task<StoredSession> read_pages(std::string session) {
    ChainReader chain{session};
    for (std::int64_t after = 0;;) {
      Page page;
      co_await worker_.read([&] { page = load_page(session, after); });
      if (after > 0 && page.session.summary.status == deleted_status) {
        chain = ChainReader{session};  // The earlier pages have gone meanwhile.
        after = 0;
        continue;
      }
      auto stored = co_await computing([&]() -> std::optional<StoredSession> {
        if (chain.take(page.records, page.session) && !page.is_last) return std::nullopt;
        StoredSession whole = chain.finish(page.session, page.claimed);
        signer->check_seal(page.session, whole);
        return whole;
      });
      if (stored) co_return std::move(*stored);
      after = page.records.back().integer("sequence");
    }
  }

  Page load_page(const std::string& session, std::int64_t after) {
    Page page{find(session)};
    page.claimed = claims_.is_held(session, page.session.key);
    Query query = database_.query(
        "SELECT sequence, body, digest FROM records WHERE session = ? AND sequence > ? "
        "ORDER BY sequence");
    query.with(page.session.key, after);
    const std::size_t limit = page.session.summary.status == deleted_status ? SIZE_MAX : page_bytes;
    page.is_last = read_rows(query, page.records, limit);
    return page;
  }

  /// Stops once it has `max_bytes`. Returns whether it got to the end.
  static bool read_rows(Query& query, Rows& rows, std::size_t max_bytes) {
    std::shared_ptr<std::vector<std::string>> names;
    for (std::size_t bytes = 0; bytes < max_bytes;) {
      if (!query.next()) return true;
      std::vector<std::string> texts(query.columns());
      if (!names) {
        names = std::make_shared<std::vector<std::string>>(texts.size());
        for (int column = 0; std::string & name : *names) name = query.name_of(column++);
      }
      for (int column = 0; std::string & text : texts)
        bytes += (text = query.text(column++)).size();
      rows.emplace_back(names, std::move(texts));
    }
    return false;
  }

  static Rows run(Database& database, const Statement& statement) {
    Query query = database.query(statement.sql);
    // The last values may be for PostgreSQL alone.
    for (int position = 1; position <= query.parameters(); ++position) {
      const Statement::Value& value = statement.values.at(position - 1);
      const auto* number = std::get_if<std::int64_t>(&value);
      number ? query.bind(position, *number) : query.bind(position, std::get<std::string>(value));
    }
    Rows rows;
    read_rows(query, rows, SIZE_MAX);
    return rows;
  }

  static std::vector<Rows> run(Database& database, const Statements& statements) {
    std::vector<Rows> results;
    for (const Statement& statement : statements) results.push_back(run(database, statement));
    return results;
  }

  SessionRow find(const std::string& session) {
    static const std::string sql =
        fmt::format("SELECT {}, seal FROM sessions WHERE id = ?1", SessionRow::columns);
    Query found = database_.query(sql);
    if (!found.with(session).next()) throw_not_found(session);
    SessionRow row = SessionRow::of(found);
    row.seal = found.text("seal");
    return row;
  }

  /// Gives the session's key.
  std::int64_t append_now(const std::string& session, std::int64_t expected,
                          std::span<const Record> records) {
    if (expected == 0) database_.run("INSERT OR IGNORE INTO sessions (id) VALUES (?)", session);
    SessionRow row = find(session);
    if (row.length != expected) throw_busy(session);
    // A row that someone has removed by hand leaves its key to the next session.
    if (expected == 0) database_.run("DELETE FROM signatures WHERE session = ?", row.key);
    add(row, records);
    return row.key;
  }

  void add(SessionRow& row, std::span<const Record> records, bool is_damaged = false) {
    const SessionSummary& summary = row.summary;
    Seal seal = signing_.begin_commit(row, is_damaged);
    bool summary_changed = false;
    for (const Record& record : records) {
      const std::string body = encode(record);
      summary_changed |= row.extend(record, body);
      database_.run("INSERT INTO records VALUES (?, ?, ?, ?)", row.key, row.length, body, row.head);
    }
    signing_.end_commit(std::move(seal), row, records);
    database_.run("UPDATE sessions SET length = ?, head = ?, seal = ?, steps = ? WHERE key = ?",
                  row.length, row.head, row.seal, summary.steps, row.key);
    database_.run("INSERT OR IGNORE INTO index_backlog (session) VALUES (?)", row.key);
    if (!summary_changed) return;  // Most commits so leave the indexes alone.
    database_.run(
        "UPDATE sessions SET workspace = ?, title = ?, status = ?, created = ?, updated = ? WHERE "
        "key = ?",
        summary.workspace, summary.title, summary.status, ticks_of(summary.created),
        ticks_of(summary.updated), row.key);
  }

  void store_signatures() {
    for (const StoredSignature& signature : signing_.sign()) {
      database_.run("INSERT INTO signatures VALUES (?, ?, ?)", signature.session_key,
                    signature.number, signature.line);
    }
  }

  void abandon_write() {
    signing_.discard();
    note_failed_write();
  }

  std::vector<SessionSummary> select(const SessionQuery& query) {
    const std::string sql = select_sessions(query, "NULL");
    std::vector<SessionSummary> found;
    for (const Row& row : run(database_, bind_session_query(sql, query))) {
      SessionRow session = SessionRow::of(row);
      if (session.summary.status == running_status &&
          !claims_.is_held(session.summary.session_id, session.key)) {
        session.summary.status = interrupted_status;
      }
      found.push_back(std::move(session.summary));
    }
    return found;
  }

  bool is_read_only_;
  Claims claims_;
  Database database_;
  SigningBatch signing_;
  DatabaseWorker worker_;
  std::mutex scanner_mutex_;
  std::optional<Scanner> scanner_;
  BackgroundIndexer indexer_;
};

}  // namespace

Journal Journal::sqlite(const fs::path& file, const SigningOptions& signing) {
  try {
    // Resolved, so that every name for the file leads to the same claims.
    const fs::path real = weakly_canonical(absolute(file));
    create_private_folders(real.parent_path());
    const auto signer = std::make_shared<Signer>(signing, real.parent_path());
    return Journal{std::make_shared<SqliteStore>(real, signer)};
  } catch (const std::system_error& error) {
    throw JournalError{
        JournalError::Kind::unusable,
        fmt::format("cannot open the journal ({}); choose a folder that you can write to",
                    error.what())};
  }
}

}  // namespace tenter
