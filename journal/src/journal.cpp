#include <tenter/io/text.hpp>
#include <tenter/io/time_text.hpp>
#include <tenter/journal/journal.hpp>

#include "async/blocking.hpp"
#include "audit/session_pager.hpp"
#include "audit/trail.hpp"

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

Task<> walk_in(std::shared_ptr<JournalStore> store, TrailQuery query, AuditFilter filter,
               std::function<Task<>(const SessionSummary&, AuditTrail)> visit) {
  for (SessionPager pager{JournalStore::as_journal(store), std::move(query)}; pager.has_more();) {
    const std::vector<SessionPager::Entry> page = co_await pager.next();
    for (const SessionPager::Entry& entry : page) {
      const SessionQuery one{.session_id = entry.session_id};
      const std::vector<SessionSummary> found = co_await store->list(one);
      if (found.empty()) continue;  // It has been deleted meanwhile.
      const StoredSession stored = co_await read_among_others(*store, entry.session_id);
      AuditTrail trail =
          co_await blocking([&] { return build_trail(entry.session_id, stored, filter); });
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
