#include "host/seating.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

namespace tenter {
namespace {

/// The most that one transaction seats.
constexpr std::int64_t max_take = 256;
/// Work that an emptier node has left for so long is anybody's: that node may have stalled.
constexpr std::int64_t overdue_microseconds = 200'000;

/// Runs that were under way come first.
constexpr std::string_view tenants_line = R"(
  status = 'queued' AND node IS NULL AND cancelled = 0 AND volume IN ('', ?1) AND tenant = {}
  ORDER BY tenant, message IS NULL, since)";

constexpr std::string_view cancelled_line = R"(
  status = 'queued' AND node IS NULL AND cancelled = 1 AND volume IN ('', ?1) ORDER BY since)";

/// The recursion visits each tenant once, however long its line.
std::string select_wants() {
  return fmt::format(R"(
    WITH RECURSIVE t (name) AS (
      SELECT (SELECT tenant FROM hosted WHERE {1} {2})
      UNION ALL
      SELECT (SELECT tenant FROM hosted WHERE {1} AND tenant > name {2})
      FROM t WHERE name IS NOT NULL)
    SELECT name, (SELECT sum(count) FROM tallies WHERE kind = 'running' AND tenant = name),
      (SELECT count(*) FROM (SELECT 1 FROM hosted WHERE {0} LIMIT ?2) line),
      (SELECT clock() - since FROM hosted WHERE {0} LIMIT 1)
    FROM t WHERE name IS NOT NULL AND ?2 > 0)",
                     fmt::format(tenants_line, "name"),
                     "status = 'queued' AND node IS NULL AND cancelled = 0",
                     "ORDER BY tenant, message IS NULL LIMIT 1");
}

std::string seat_first(std::string_view line, std::string_view count) {
  return fmt::format(R"(
    WITH first AS MATERIALIZED (
      SELECT id FROM hosted /*pg JOIN (SELECT id FROM sessions) s USING (id) */
      WHERE {} LIMIT {} /*pg FOR UPDATE SKIP LOCKED */)
    UPDATE hosted SET status = 'running', node = ?2 WHERE id IN (SELECT id FROM first)
      /*pg AND EXISTS (SELECT 1 FROM nodes WHERE id = ?2) */
    RETURNING tenant, id)",
                     line, count);
}

/// As many as were asked for, or as the tenant's limit still allows.
constexpr std::string_view allowed_count = R"((
  SELECT CASE WHEN room < 0 THEN 0 WHEN room < ?3 THEN room ELSE ?3 END FROM (
    SELECT ?5 - coalesce(sum(count), 0) AS room FROM tallies
    WHERE kind = 'running' AND tenant = ?4) tally))";

std::vector<Load> loads_in(const Rows& rows) {
  std::vector<Load> loads;
  for (const Row& row : rows) loads.push_back({row.integer(0), row.integer(1)});
  return loads;
}

}  // namespace

Task<std::vector<SessionKey>> Seating::take(std::string node, Load load) {
  static const std::string find_wants = select_wants();
  static const std::string find_cancelled =
      fmt::format("SELECT 1 FROM hosted WHERE {} LIMIT 1", cancelled_line);
  static const std::string seat_cancelled = seat_first(cancelled_line, "?3");
  static const std::string seat_tenants =
      seat_first(fmt::format(tenants_line, "?4"), allowed_count);

  const std::int64_t room = std::clamp<std::int64_t>(load.places - load.taken, 0, max_take);
  const auto limit = static_cast<std::int64_t>(limits_.max_running_per_tenant);
  const auto found =
      co_await store_->query({Statement{find_wants, volume_, room > 0 ? max_take : 0},
                              Statement{find_cancelled, volume_}, select_others(node)});
  std::vector<Want> wants;
  std::int64_t work = 0;
  bool is_overdue = false;
  for (const Row& row : found[0]) {
    const Want want{row.texts[0], row.integer(1), std::min(row.integer(2), limit - row.integer(1)),
                    row.integer(3)};
    if (want.ready <= 0) continue;
    wants.push_back(want);
    work += want.ready;
    is_overdue |= want.microseconds > overdue_microseconds;
  }
  const std::int64_t places = std::min(
      room, is_overdue ? work : own_share(std::min(work, 16 * max_take), load, loads_in(found[2])));

  Scope scope;
  Statements statements;
  if (!found[1].empty()) statements.emplace_back(seat_cancelled, volume_, node, max_take);
  for (std::size_t i = 0; const std::int64_t share : tenants_shares(places, wants)) {
    const std::string& tenant = wants[i++].tenant;
    if (share == 0) continue;
    statements.emplace_back(seat_tenants, volume_, node, share, tenant, limit);
    scope.tenants.push_back(tenant);
  }
  std::vector<SessionKey> seated;
  if (statements.empty()) co_return seated;
  statements.push_back(update_load(node, {load.places, load.taken + places}));
  for (const Rows& rows : co_await store_->execute(std::move(scope), std::move(statements))) {
    for (const Row& row : rows) seated.push_back({row.texts[0], row.texts[1]});
  }
  co_return seated;
}

Task<bool> Seating::reserve(std::string session, std::string node) {
  const auto results = co_await store_->execute(
      {{session}}, {Statement{"UPDATE hosted SET node = ?2 WHERE id = ?1 "
                              "AND (status = 'idle' AND node IS NULL) IS TRUE RETURNING 1",
                              session, std::move(node)}});
  co_return !results[0].empty();
}

Task<std::vector<std::string>> Seating::leave(std::vector<Seat> seats, bool crashed) {
  std::vector<std::string> statuses;
  if (seats.empty()) co_return statuses;
  Scope scope;
  Statements statements;
  for (const Seat& seat : seats) {
    scope.sessions.push_back(seat.session);
    statements.emplace_back(R"(
      UPDATE hosted SET node = NULL, since = clock(),
        crashes = crashes + CASE status WHEN 'running' THEN ?3 ELSE 0 END,
        status = CASE status WHEN 'running' THEN 'queued' ELSE status END
      WHERE id = ?1 AND (node = ?2) IS TRUE RETURNING status)",
                            seat.session, seat.node, crashed);
  }
  for (const Rows& rows : co_await store_->execute(std::move(scope), std::move(statements)))
    statuses.push_back(rows.empty() ? "" : rows[0].texts[0]);
  co_return statuses;
}

Task<std::vector<Seat>> Seating::seats_of(std::string node) {
  const auto found = co_await store_->query({Statement{R"(
    SELECT id, cancelled + (SELECT count(*) FROM messages m
      WHERE m.tenant = hosted.tenant AND session = id AND pending = 1 AND if_busy = 'steer')
    FROM hosted WHERE node = ?1)",
                                                       node}});
  std::vector<Seat> seats;
  for (const Row& row : found[0]) seats.push_back({row.texts[0], node, {}, row.integer(1) > 0});
  co_return seats;
}

Task<std::vector<Seat>> Seating::deserted(std::string own_node) {
  const auto found = co_await store_->query({Statement{R"(
    WITH RECURSIVE n (name) AS (
      SELECT (SELECT min(node) FROM hosted WHERE node IS NOT NULL)
      UNION ALL
      SELECT (SELECT min(node) FROM hosted WHERE node > name) FROM n WHERE name IS NOT NULL)
    SELECT h.id, node, (SELECT workspace FROM sessions WHERE id = h.id)
    FROM (SELECT name FROM n WHERE name != ?1 /*pg EXCEPT SELECT id FROM nodes */) gone
      CROSS JOIN hosted h
    WHERE node = name AND volume IN ('', ?2)
    LIMIT 1000)",
                                                       std::move(own_node), volume_}});
  std::vector<Seat> seats;
  for (const Row& row : found[0]) seats.push_back({row.texts[0], row.texts[1], row.texts[2]});
  co_return seats;
}

Task<> Seating::publish(std::string node, Load load) {
  co_await store_->execute({}, {update_load(node, load)});
}

Task<std::vector<Load>> Seating::others(std::string node) {
  co_return loads_in((co_await store_->query({select_others(node)}))[0]);
}

Statement Seating::select_others(const std::string& node) const {
  return Statement{R"(/*pg SELECT places, taken FROM nodes
    WHERE id != ?1 AND volume = ?2 AND places > 0 AND expires > clock() */)",
                   node, volume_};
}

Statement Seating::update_load(const std::string& node, Load load) const {
  return Statement{"/*pg UPDATE nodes SET volume = ?2, places = ?3, taken = ?4 WHERE id = ?1 */",
                   node, volume_, load.places, load.taken};
}

}  // namespace tenter
