#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <tenter/host/session_host.hpp>

#include "store/statement.hpp"

// What the files of `HostTables` have in common.

namespace tenter {

/// SQL for the message whose run is unfinished, or else the one that is next. `?1` is the session,
/// and `?2` its tenant.
inline constexpr std::string_view present_message = R"(coalesce(message, (
  SELECT number FROM messages WHERE tenant = ?2 AND session = ?1 AND pending = 1
  ORDER BY if_busy = 'interrupt' DESC, number LIMIT 1)))";

/// The start of a statement. By then the records have the arguments, and a client's result.
inline constexpr std::string_view close_approvals = R"(
  UPDATE approvals SET stage = 'closed', args = '', images = '',
    remark = CASE for_client WHEN 1 THEN '' ELSE remark END)";

/// These read what `to_json` wrote.
Usage usage_in(const json::object& stored);
std::optional<RunResult> result_in(std::string_view text);

[[noreturn]] void throw_no_session();
[[noreturn]] void throw_key_reused(std::string_view what);

/// A page ends at a time and an id, which say nothing of other tenants.
struct Cursor {
  /// Throws `std::invalid_argument`.
  Cursor(const PageQuery& page, std::int64_t start);

  /// As a page's `next`.
  static std::string text_of(std::int64_t time, const std::string& id) {
    return std::to_string(time) + '-' + id;
  }

  std::int64_t time;
  std::string id;
};

/// The rows have an `id` and a `time`, and are one too many if there is another page.
template <class Item>
Page<Item> page_of(Rows rows, std::size_t limit, auto item_in) {
  Page<Item> page;
  if (rows.size() > limit) {
    rows.pop_back();
    page.next = Cursor::text_of(rows.back().integer("time"), rows.back().text("id"));
  }
  for (const Row& row : rows) page.items.push_back(item_in(row));
  return page;
}

}  // namespace tenter
