#include <fmt/format.h>

#include <tenter/io/text.hpp>
#include <tenter/runtime/journal.hpp>

#include "async/blocking.hpp"
#include "journal/store.hpp"
#include "journal/trail.hpp"
#include "text/time_text.hpp"

namespace tenter {
namespace {

// Each of these keeps its store alive.

Task<std::vector<SessionSummary>> list_in(std::shared_ptr<JournalStore> store, SessionQuery query) {
  co_return co_await store->list(std::move(query));
}

Task<AuditTrail> audit_in(std::shared_ptr<JournalStore> store, std::string session,
                          AuditFilter filter) {
  const StoredSession stored = co_await store->read(session, 0);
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

bool summarise(const Record& record, SessionSummary& summary) {
  if (const auto* opened = record.as<record::Opened>()) {
    summary.workspace = opened->workspace;
    summary.status = "new";
    summary.created = record.time;
  } else if (const auto* prompt = record.as<record::Prompt>(); prompt && summary.title.empty()) {
    summary.title = preview(prompt->message->text);
  } else if (record.as<record::RunStarted>()) {
    summary.status = running_status;
  } else if (const auto* finished = record.as<record::RunFinished>()) {
    summary.status = to_string(finished->status);
  } else if (record.as<record::Deleted>()) {
    summary.status = deleted_status;
    summary.title.clear();
  } else {
    if (record.as<record::Replied>()) ++summary.steps;
    return false;
  }
  summary.updated = record.time;
  return true;
}

void require_intact(std::string_view session, const StoredSession& stored) {
  if (stored.damage.empty()) return;
  throw JournalError{JournalError::Kind::unusable,
                     fmt::format("the session {} is damaged: {}; restore the journal from a "
                                 "backup, or start a new session",
                                 session, stored.damage)};
}

void throw_not_found(std::string_view session) {
  throw JournalError{
      JournalError::Kind::not_found,
      fmt::format("there is no session {} in this journal; list its sessions to find the id",
                  session)};
}

void throw_busy(std::string_view session) {
  throw JournalError{
      JournalError::Kind::busy,
      fmt::format("the session {} is in use by another run; wait for that to end, or stop it",
                  session)};
}

}  // namespace tenter
