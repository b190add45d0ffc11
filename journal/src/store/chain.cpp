#include "store/chain.hpp"

#include <fmt/format.h>

#include "records/record_codec.hpp"
#include "text/digest.hpp"

namespace tenter {
namespace {

bool agrees(const SessionSummary& listed, std::span<const Record> records) {
  SessionSummary summary;
  for (const Record& record : records) summarise(record, summary);
  if (listed.status != summary.status || listed.title != summary.title ||
      listed.updated != summary.updated)
    return false;
  return summary.status == deleted_status ||
         (listed.workspace == summary.workspace && listed.steps == summary.steps &&
          listed.created == summary.created);
}

}  // namespace

std::string record_digest(std::string_view previous, std::string_view session,
                          std::int64_t sequence, std::string_view body) {
  return sha256({previous, "\n", session, "\n", std::to_string(sequence), "\n", body});
}

bool SessionRow::extend(const Record& record, std::string_view body) {
  head = record_digest(head, summary.session_id, ++length, body);
  return summarise(record, summary);
}

std::string select_sessions(const SessionQuery& query, std::string_view holder) {
  // Only the conditions that are asked for appear, so that each form has its index.
  return fmt::format(
      "SELECT {}, {} AS holder FROM sessions WHERE updated < ?3 AND status != ?4{}{} "
      "ORDER BY updated DESC LIMIT ?5",
      SessionRow::columns, holder, query.session_id.empty() ? "" : " AND id = ?1",
      query.workspace.empty() ? "" : " AND workspace = ?2");
}

Statement bind_session_query(std::string_view sql, const SessionQuery& query) {
  return Statement{sql,
                   query.session_id,
                   query.workspace.native(),
                   ticks_of(query.updated_before.value_or(WallTime::max())),
                   query.include_deleted ? "-" : deleted_status,
                   std::min<std::size_t>(query.limit, INT64_MAX)};
}

bool ChainReader::take(const Rows& records, const SessionRow& session) {
  return std::ranges::all_of(records, [&](const Row& row) { return take(row, session); });
}

bool ChainReader::take(const Row& row, const SessionRow& session) {
  const std::int64_t sequence = row.integer("sequence");
  const std::string& body = row.text("body");
  const auto damage = [&](std::int64_t at, std::string_view what) {
    stored_.damage = fmt::format("record {} of {} was {}", at, session.length, what);
    return false;
  };
  std::optional<Record> record;
  try {
    record = decode(body);
  } catch (const UnknownRecord&) {
    if (!unknown_) unknown_ = std::current_exception();  // Its digest tells whether it is genuine.
  } catch (const std::exception&) {
    return damage(sequence, "changed");
  }
  const auto* deletion = record && stored_.length == 0 ? record->as<record::Deleted>() : nullptr;
  if (!deletion && sequence != stored_.length + 1) return damage(stored_.length + 1, "removed");
  const std::string& previous = deletion ? deletion->head : stored_.head;
  if (record_digest(previous, session_, sequence, body) != row.text("digest"))
    return damage(sequence, "changed");
  stored_.length = sequence;
  stored_.head = row.text("digest");
  if (!unknown_) stored_.records.push_back(std::move(*record));
  return true;
}

StoredSession ChainReader::finish(const SessionRow& session, bool claimed) {
  stored_.claimed = claimed;
  if (!stored_.damage.empty()) return std::move(stored_);
  if (stored_.length < session.length) {
    stored_.damage = fmt::format("record {} of {} was removed", stored_.length + 1, session.length);
  } else if (stored_.length > session.length || stored_.head != session.head) {
    stored_.damage =
        fmt::format("record {} is not the session's last as it was stored", stored_.length);
  } else if (unknown_) {
    std::rethrow_exception(unknown_);
  } else if (!agrees(session.summary, stored_.records)) {
    stored_.damage = "its entry in the list of sessions was changed";
  }
  return std::move(stored_);
}

StoredSession ChainReader::finish() {
  if (unknown_ && stored_.damage.empty()) std::rethrow_exception(unknown_);
  return std::move(stored_);
}

}  // namespace tenter
