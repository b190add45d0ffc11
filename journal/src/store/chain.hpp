#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "store/statement.hpp"
#include "store/store.hpp"

// What the stores in a database have in common: each record's digest binds it to all before it, to
// its session and to its place.

namespace tenter {

/// Times are stored as microseconds since 1970.
inline std::int64_t ticks_of(WallTime time) {
  return time.time_since_epoch() / std::chrono::microseconds{1};
}

inline WallTime time_of(std::int64_t ticks) {
  return WallTime{std::chrono::microseconds{ticks}};
}

/// `previous` is that of the record before, and empty for the first.
std::string record_digest(std::string_view previous, std::string_view session,
                          std::int64_t sequence, std::string_view body);

/// A row of the table `sessions`.
struct SessionRow {
  static constexpr std::string_view columns =
      "key, length, head, id, workspace, title, status, steps, created, updated";

  /// From a `Row`, or a cursor with the same accessors, that has `columns`.
  static SessionRow of(const auto& row) {
    const auto text = [&](std::string_view column) { return std::string{row.text(column)}; };
    return {row.integer("key"),
            row.integer("length"),
            text("head"),
            {text("id"), text("workspace"), text("title"), text("status"),
             static_cast<int>(row.integer("steps")), time_of(row.integer("created")),
             time_of(row.integer("updated"))}};
  }

  /// Moves on past a record, which is stored as `body`. Returns what `summarise` does.
  bool extend(const Record& record, std::string_view body);

  std::int64_t key = 0;
  /// With `head`, this shows if records were taken off the end.
  std::int64_t length = 0;
  std::string head;
  SessionSummary summary;
  /// For the `Signer`. Format 1 lacks this column, so it is not among `columns`.
  std::string seal;
};

/// Selects `SessionRow::columns`, and the expression `holder` by that name.
std::string select_sessions(const SessionQuery& query, std::string_view holder);
Statement bind_session_query(std::string_view sql, const SessionQuery& query);

/// Decodes and verifies a session's records. It is work for a thread of its own.
class ChainReader {
 public:
  explicit ChainReader(std::string session) : session_{std::move(session)} {}

  /// Takes the next rows of the table `records`, while the session's row was `session`. Returns
  /// whether to go on.
  bool take(const Rows& records, const SessionRow& session);
  /// Throws `UnknownRecord` if the chain is intact, and yet cannot be understood.
  StoredSession finish(const SessionRow& session, bool claimed);
  /// The same for records that have no row to be held against.
  StoredSession finish();

 private:
  bool take(const Row& row, const SessionRow& session);

  std::string session_;
  StoredSession stored_;
  std::exception_ptr unknown_;
};

}  // namespace tenter
