#include <fmt/format.h>

#include <tenter/io/text.hpp>
#include <tenter/io/time_text.hpp>
#include <tenter/journal/journal.hpp>

#include "async/blocking.hpp"
#include "audit/trail.hpp"
#include "store/store.hpp"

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
