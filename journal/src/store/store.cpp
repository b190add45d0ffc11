#include "store/store.hpp"

#include <fmt/format.h>

#include <tenter/io/text.hpp>

namespace tenter {

bool summarise(const Record& record, SessionSummary& summary) {
  if (const auto* opened = record.as<record::Opened>()) {
    summary.workspace = opened->workspace;
    summary.status = "new";
    summary.created = record.time;
  } else if (const auto* prompt = record.as<record::Prompt>(); prompt && summary.title.empty()) {
    // What the user's own calls gave stands before the words.
    const auto words =
        std::ranges::find(prompt->parts, record::Part::from_user, &record::Part::source);
    const std::string_view text = prompt->message->text;
    summary.title = preview(text.substr(words == prompt->parts.end() ? 0 : words->start));
  } else if (const auto* moved = record.as<record::Moved>()) {
    summary.workspace = moved->workspace;
  } else if (record.as<record::RunStarted>()) {
    summary.status = running_status;
  } else if (const auto* finished = record.as<record::RunFinished>()) {
    summary.status = to_string(finished->status);
  } else if (record.as<record::Forked>()) {
    summary.status = "new";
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
