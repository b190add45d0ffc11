#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "journal/statement.hpp"
#include "journal/store.hpp"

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

/// A row of the table `sessions`.
struct SessionRow {
  static constexpr std::string_view columns =
      "key, length, head, id, workspace, title, status, steps, created, updated";
  static constexpr std::size_t column_count = 10;

  /// From a `Row`, or a cursor with the same accessors, that starts with `columns`.
  static SessionRow of(const auto& row) {
    const auto text = [&](int column) { return std::string{row.text(column)}; };
    return {row.integer(0),
            row.integer(1),
            text(2),
            {text(3), text(4), text(5), text(6), static_cast<int>(row.integer(7)),
             time_of(row.integer(8)), time_of(row.integer(9))}};
  }

  /// Moves on past a record, which is stored as `body`. Returns what `summarise` does.
  bool extend(const Record& record, std::string_view body);

  std::int64_t key = 0;
  /// With `head`, this shows if records were taken off the end.
  std::int64_t length = 0;
  std::string head;
  SessionSummary summary;
};

/// Selects `SessionRow::columns` and then `extra`.
std::string select_sessions(const SessionQuery& query, std::string_view extra);
Statement bind_session_query(std::string_view sql, const SessionQuery& query);

/// Decodes and verifies a session's records.
class ChainReader {
 public:
  ChainReader(SessionRow session, std::int64_t after);

  /// Takes the records in order, from the one numbered `after`. Returns whether to go on.
  bool take(std::int64_t sequence, std::string_view body, std::string_view digest);
  StoredSession finish(bool claimed);

 private:
  SessionRow session_;
  std::int64_t after_;
  StoredSession stored_;
};

}  // namespace tenter
