#include <algorithm>

#include <fmt/format.h>

#include <tenter/io/text.hpp>
#include <tenter/io/time_text.hpp>
#include <tenter/journal/journal.hpp>

#include "async/blocking.hpp"
#include "audit/trail.hpp"
#include "store/chain.hpp"
#include "store/sql_store.hpp"

namespace tenter {
namespace {

// Each of these keeps its store alive.

Task<std::vector<SessionSummary>> list_in(std::shared_ptr<JournalStore> store, SessionQuery query) {
  co_return co_await store->list(std::move(query));
}

Task<AuditTrail> audit_in(std::shared_ptr<JournalStore> store, std::string session,
                          AuditFilter filter) {
  const StoredSession stored = co_await store->read(session);
  co_return co_await blocking([&] { return build_trail(session, stored, filter); });
}

/// The ids of the sessions that may match, the oldest first, a page at a time.
class SessionPages {
 public:
  SessionPages(JournalStore& store, const TrailQuery& query) : store_{store}, query_{query} {}

  /// Empty at the end.
  Task<std::vector<std::string>> next() {
    auto* database = dynamic_cast<SqlStore*>(&store_);
    return database ? next_in(*database) : all_in_memory();
  }

 private:
  Task<std::vector<std::string>> next_in(SqlStore& database) {
    const Statement page{R"(
      SELECT key, id FROM sessions
      WHERE key > ?1 AND ((updated >= ?2 OR status = 'running') AND (?3 = '' OR workspace = ?3) AND
        (?4 = '' OR coalesce((SELECT tenant FROM hosted WHERE hosted.id = sessions.id), ?4) = ?4))
        IS TRUE
      ORDER BY key LIMIT 256)",
                         after_, ticks_of(query_.since.value_or(WallTime{})),
                         query_.workspace.native(), query_.tenant.value_or("")};
    const std::vector<Rows> found = co_await database.query({page});
    std::vector<std::string> ids;
    for (const Row& row : found.front()) {
      after_ = row.integer("key");
      ids.push_back(row.text("id"));
    }
    co_return ids;
  }

  Task<std::vector<std::string>> all_in_memory() {
    std::vector<std::string> ids;
    if (std::exchange(after_, 1) > 0) co_return ids;
    const SessionQuery all{.workspace = query_.workspace, .limit = SIZE_MAX};
    std::vector<SessionSummary> sessions = co_await store_.list(all);
    std::ranges::sort(sessions, {}, &SessionSummary::created);
    for (SessionSummary& session : sessions) {
      if (session.status == running_status || session.updated >= query_.since)
        ids.push_back(std::move(session.session_id));
    }
    co_return ids;
  }

  JournalStore& store_;
  const TrailQuery& query_;
  std::int64_t after_ = 0;
};

Task<> walk_in(std::shared_ptr<JournalStore> store, TrailQuery query, AuditFilter filter,
               std::function<Task<>(const SessionSummary&, AuditTrail)> visit) {
  SessionPages pages{*store, query};
  for (auto ids = co_await pages.next(); !ids.empty(); ids = co_await pages.next()) {
    for (const std::string& id : ids) {
      const SessionQuery one{.session_id = id};
      const std::vector<SessionSummary> found = co_await store->list(one);
      if (found.empty()) continue;  // It is deleted.
      AuditTrail trail = co_await audit_in(store, id, filter);
      if (query.tenant && *query.tenant != trail.tenant) continue;
      co_await visit(found.front(), std::move(trail));
    }
  }
}

Task<> erase_in(std::shared_ptr<JournalStore> store, std::string session) {
  co_await store->erase(std::move(session));
}

}  // namespace

Task<std::vector<SessionSummary>> Journal::sessions(SessionQuery query) const {
  return list_in(store_, std::move(query));
}

Task<AuditTrail> Journal::audit(std::string session_id, AuditFilter filter) const {
  return audit_in(store_, std::move(session_id), std::move(filter));
}

Task<> Journal::for_each_trail(
    TrailQuery query, AuditFilter filter,
    std::function<Task<>(const SessionSummary&, AuditTrail)> visit) const {
  return walk_in(store_, std::move(query), std::move(filter), std::move(visit));
}

Task<> Journal::remove(std::string session_id) const {
  return erase_in(store_, std::move(session_id));
}

json::object to_json(const SessionSummary& session) {
  return {{"session_id", session.session_id},
          {"status", session.status},
          {"steps", session.steps},
          {"workspace", to_utf8(session.workspace)},
          {"title", session.title},
          {"created", iso_timestamp(session.created)},
          {"updated", iso_timestamp(session.updated)}};
}

}  // namespace tenter
