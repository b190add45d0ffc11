#include <algorithm>
#include <array>

#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>

#include "async/blocking.hpp"
#include "async/scope_exit.hpp"
#include "async/task_group.hpp"
#include "signing/signer.hpp"
#include "store/sql_store.hpp"

namespace tenter {
namespace {

constexpr std::size_t sessions_at_a_time = 16;

/// How one table's rows of a session are read and written. The session's id is `?1` in both.
struct Table {
  std::string_view select;
  std::string_view insert;
};

// Every value travels as text.
constexpr std::array<Table, 9> tables{{
    {"SELECT workspace, title, status, steps, created, updated, length, head, seal "
     "FROM sessions WHERE id = ?1",
     "INSERT INTO sessions (id, workspace, title, status, steps, created, updated, length, head, "
     "seal) "
     "VALUES (?1, ?3, ?4, ?5, ?6::bigint, ?7::bigint, ?8::bigint, ?9::bigint, ?10, ?11)"},
    {"SELECT sequence, body, digest FROM records "
     "WHERE session = (SELECT key FROM sessions WHERE id = ?1)",
     "INSERT INTO records SELECT key, ?3::bigint, ?4, ?5 FROM sessions WHERE id = ?1"},
    {"SELECT tenant, created, iif(status = 'running', 'queued', status), message, cancelled, "
     "crashes, last_run, token, digest, usage FROM hosted WHERE id = ?1",
     "INSERT INTO hosted (id, volume, tenant, created, status, message, cancelled, crashes, "
     "last_run, token, digest, usage) VALUES (?1, ?2, ?3, ?4::bigint, ?5, nullif(?6, '')::bigint, "
     "?7::bigint, "
     "?8::bigint, ?9, ?10, ?11, ?12)"},
    {"SELECT number, tenant, pending, if_busy, token, digest, body, cancelled, run, result, "
     "images, "
     "trace FROM messages WHERE session = ?1",
     "INSERT INTO messages (session, number, tenant, pending, if_busy, token, digest, body, "
     "cancelled, run, result, images, trace) "
     "VALUES (?1, ?3::bigint, ?4, ?5::bigint, ?6, ?7, ?8, ?9, ?10::bigint, ?11::bigint, ?12, ?13, "
     "?14)"},
    {"SELECT id, tenant, stage, expires, place, allowed, decided_by, remark, call_id, tool, "
     "reason, args, for_client, agent, images FROM approvals WHERE session = ?1",
     "INSERT INTO approvals (session, id, tenant, stage, expires, place, allowed, decided_by, "
     "remark, call_id, tool, reason, args, for_client, agent, images) "
     "VALUES (?1, ?3, ?4, ?5, ?6::bigint, ?7::bigint, ?8::bigint, ?9, ?10, ?11, ?12, ?13, ?14, "
     "?15::bigint, ?16, ?17)"},
    {"SELECT number, body FROM signatures WHERE session = (SELECT key FROM sessions WHERE id = ?1)",
     "INSERT INTO signatures SELECT key, ?3::bigint, ?4 FROM sessions WHERE id = ?1"},
    {"SELECT digest, created FROM labels WHERE session = ?1",
     "INSERT INTO labels VALUES (?1, ?3, ?4::bigint)"},
    {"SELECT token, asked, message FROM cancellations WHERE session = ?1",
     "INSERT INTO cancellations VALUES (?1, ?3, ?4::bigint, ?5::bigint)"},
    {"SELECT tenant, kind, id, version, created, body FROM documents "
     "WHERE session = ?1 AND session != ''",
     "INSERT INTO documents VALUES (?3, ?4, ?5, ?6::bigint, ?1, ?7::bigint, ?8)"},
}};

/// These belong to no session. No connection is the writer 0.
constexpr std::array<Table, 4> shared_tables{{
    {"SELECT tenant, period, tokens, cost FROM spending ORDER BY tenant LIMIT ?1 OFFSET ?2",
     "INSERT INTO spending VALUES (?1, 0, ?2::bigint, ?3::bigint, ?4::bigint) "
     "ON CONFLICT (tenant, writer) DO UPDATE "
     "SET period = excluded.period, tokens = excluded.tokens, cost = excluded.cost"},
    {"SELECT tenant, day, model, input, output, cached, cache_write, cost, priced FROM usage "
     "ORDER BY tenant, day, model LIMIT ?1 OFFSET ?2",
     "INSERT INTO usage VALUES (?1, ?2::bigint, ?3, 0, ?4::bigint, ?5::bigint, ?6::bigint, "
     "?7::bigint, ?8::bigint, ?9::bigint) ON CONFLICT (tenant, day, model, writer) DO UPDATE "
     "SET input = excluded.input, output = excluded.output, cached = excluded.cached, "
     "cache_write = excluded.cache_write, cost = excluded.cost, priced = excluded.priced"},
    {"SELECT id, endpoint, session, created, due, attempts, body, bare FROM outbox "
     "ORDER BY id LIMIT ?1 OFFSET ?2",
     "INSERT INTO outbox VALUES (?1, ?2, ?3, ?4::bigint, ?5::bigint, ?6::bigint, ?7, ?8) "
     "ON CONFLICT DO NOTHING"},
    {"SELECT tenant, kind, id, version, created, body FROM documents WHERE session = '' "
     "ORDER BY rowid LIMIT ?1 OFFSET ?2",
     "INSERT INTO documents VALUES (?1, ?2, ?3, ?4::bigint, '', ?5::bigint, ?6) "
     "ON CONFLICT DO NOTHING"},
}};

/// Each session is one transaction, so an import that is cut short can be run again.
class Import {
 public:
  Import(std::shared_ptr<SqlStore> source, std::shared_ptr<SqlStore> target, VolumeFinder volume_of)
      : source_{std::move(source)}, target_{std::move(target)}, volume_of_{std::move(volume_of)} {}

  Task<ImportReport> run() {
    const auto caller = co_await asio::this_coro::cancellation_state;
    TaskGroup group{co_await asio::this_coro::executor};
    for (std::string after; !is_cancelled(caller);) {
      const auto page = co_await source_->query(
          {Statement{"SELECT id FROM sessions WHERE id > ?1 ORDER BY id LIMIT 1000", after}});
      if (page[0].empty()) break;
      for (const Row& row : page[0]) {
        co_await group.join(sessions_at_a_time - 1);
        group.spawn(copy_claimed(row.text("id")));
      }
      co_await group.join();
      after = page[0].back().text("id");
    }
    if (is_cancelled(caller)) throw_cancelled();
    for (const Table& table : shared_tables) co_await copy_rows(table);
    co_return report_;
  }

 private:
  Task<> copy_claimed(std::string session) {
    try {
      co_await source_->claim(session);
    } catch (const JournalError& error) {
      if (error.kind != JournalError::Kind::busy) throw;
      report_.refusals.emplace_back(error.what());
      co_return;
    }
    const ScopeExit claim{[&] { source_->release(session); }};
    co_await copy(session);
  }

  Task<> copy(const std::string& session) {
    Statements selects;
    for (const Table& table : tables) selects.emplace_back(table.select, session);
    const auto found = co_await source_->query(std::move(selects));
    const Row& summary = found[0].at(0);
    // It may have gone on, or been deleted, since an earlier import.
    const auto there = co_await target_->query(
        {Statement{R"(
      SELECT 1 WHERE EXISTS (SELECT 1 FROM sessions WHERE id = ?1 AND (status = 'deleted' OR head = ?3
        OR (SELECT digest FROM records WHERE session = key AND sequence = ?2) = ?3)))",
                   session, summary.integer("length"), summary.text("head")},
         Statement{"SELECT 1 FROM sessions WHERE id = ?1", session}});
    if (!there[0].empty()) {
      ++report_.present;
    } else if (!there[1].empty()) {
      report_.refusals.push_back(fmt::format(
          "the session {} has gone on since it was imported; use one copy of it only", session));
    } else if (const auto volume = volume_for(summary.text("workspace"), !found[2].empty())) {
      Statements inserts = inserts_for(session, *volume, found);
      co_await blocking([&] { note_copy(session, summary, inserts); });
      co_await target_->execute({}, std::move(inserts));
      ++report_.copied;
    }
  }

  /// An unsigned session that turns up after a checkpoint would otherwise count as forged.
  void note_copy(const std::string& session, const Row& stored, Statements& inserts) const {
    SessionRow row{
        0, stored.integer("length"), stored.text("head"), {session}, stored.text("seal")};
    SigningBatch signing{*source_->signer};
    signing.add_copy(row);
    for (const StoredSignature& signature : signing.sign()) {
      inserts.emplace_back("INSERT INTO signatures SELECT key, ?2, ?3 FROM sessions WHERE id = ?1",
                           session, signature.number, signature.line);
      inserts.emplace_back("UPDATE sessions SET seal = ?2 WHERE id = ?1", session, row.seal);
    }
  }

  /// Nothing for a session that is to be left.
  std::optional<std::string> volume_for(const std::string& workspace, bool is_hosted) {
    try {
      return is_hosted && volume_of_ ? volume_of_(workspace) : "";
    } catch (const std::invalid_argument& error) {
      if (std::ranges::count(report_.refusals, std::string_view{error.what()}) == 0)
        report_.refusals.emplace_back(error.what());
      return std::nullopt;
    }
  }

  static Statements inserts_for(const std::string& session, const std::string& volume,
                                const std::vector<Rows>& found) {
    Statements inserts;
    for (std::size_t i = 0; i < tables.size(); ++i) {
      for (const Row& row : found[i]) {
        Statement& insert = inserts.emplace_back(tables.at(i).insert, session, volume);
        std::ranges::copy(row.texts(), std::back_inserter(insert.values));
      }
    }
    return inserts;
  }

  Task<> copy_rows(Table table) {
    constexpr std::size_t page_rows = 200;  // A row can have a megabyte.
    for (std::size_t copied = 0;; copied += page_rows) {
      const auto found = co_await source_->query({Statement{table.select, page_rows, copied}});
      if (found[0].empty()) co_return;
      Statements inserts;
      for (const Row& row : found[0])
        std::ranges::copy(row.texts(),
                          std::back_inserter(inserts.emplace_back(table.insert).values));
      co_await target_->execute({}, std::move(inserts));
    }
  }

  std::shared_ptr<SqlStore> source_;
  std::shared_ptr<SqlStore> target_;
  VolumeFinder volume_of_;
  ImportReport report_;
};

Task<ImportReport> import_all(std::shared_ptr<SqlStore> source, std::shared_ptr<SqlStore> target,
                              VolumeFinder volume_of) {
  if (!source || !target || source->is_shared() || !target->is_shared())
    throw std::invalid_argument{"import from a Journal::sqlite, into a Journal::postgres"};
  co_await source->start_hosting();
  const ScopeExit hosting{[&] { source->stop_hosting(); }};
  Import copier{source, std::move(target), std::move(volume_of)};
  co_return co_await copier.run();
}

}  // namespace

Task<ImportReport> Journal::import_from(Journal source, VolumeFinder volume_of) const {
  return shielded(import_all(std::dynamic_pointer_cast<SqlStore>(std::move(source.store_)),
                             std::dynamic_pointer_cast<SqlStore>(store_), std::move(volume_of)));
}

}  // namespace tenter
