#include "tables/leases.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

namespace tenter {
namespace {

/// The most that one transaction leases.
constexpr std::int64_t max_take = 256;
/// Work that an emptier node has left for so long is anybody's: that node may have stalled.
constexpr std::int64_t overdue_microseconds = 200'000;

/// Runs that were under way come first.
constexpr std::string_view tenants_queue = R"(
  status = 'queued' AND node IS NULL AND cancelled = 0 AND volume IN ('', ?1) AND tenant = {}
  ORDER BY tenant, message IS NULL, since)";

constexpr std::string_view cancelled_queue = R"(
  status = 'queued' AND node IS NULL AND cancelled = 1 AND volume IN ('', ?1) ORDER BY since)";

/// The recursion visits each tenant once, however long its queue.
std::string select_demands() {
  return fmt::format(R"(
    WITH RECURSIVE t (name) AS (
      SELECT (SELECT tenant FROM hosted WHERE {1} {2})
      UNION ALL
      SELECT (SELECT tenant FROM hosted WHERE {1} AND tenant > name {2})
      FROM t WHERE name IS NOT NULL)
    SELECT name,
      (SELECT sum(count) FROM tallies WHERE kind = 'running' AND tenant = name) AS running,
      (SELECT count(*) FROM (SELECT 1 FROM hosted WHERE {0} LIMIT ?2) queue) AS queued,
      (SELECT clock() - since FROM hosted WHERE {0} LIMIT 1) AS waited
    FROM t WHERE name IS NOT NULL AND ?2 > 0)",
                     fmt::format(tenants_queue, "name"),
                     "status = 'queued' AND node IS NULL AND cancelled = 0",
                     "ORDER BY tenant, message IS NULL LIMIT 1");
}

std::string lease_first(std::string_view queue, std::string_view count) {
  return fmt::format(R"(
    WITH first AS MATERIALIZED (
      SELECT id FROM hosted /*pg JOIN (SELECT id FROM sessions) s USING (id) */
      WHERE {} LIMIT {} /*pg FOR UPDATE SKIP LOCKED */)
    UPDATE hosted SET status = 'running', node = ?2 WHERE id IN (SELECT id FROM first)
      /*pg AND EXISTS (SELECT 1 FROM nodes WHERE id = ?2) */
    RETURNING tenant, id)",
                     queue, count);
}

/// As many as were asked for, or as the tenant's limit still allows.
constexpr std::string_view allowed_count = R"((
  SELECT CASE WHEN room < 0 THEN 0 WHEN room < ?3 THEN room ELSE ?3 END FROM (
    SELECT ?5 - coalesce(sum(count), 0) AS room FROM tallies
    WHERE kind = 'running' AND tenant = ?4) tally))";

std::vector<Load> loads_in(const Rows& rows) {
  std::vector<Load> loads;
  for (const Row& row : rows) loads.push_back({row.integer("places"), row.integer("taken")});
  return loads;
}

}  // namespace

Task<std::vector<SessionKey>> Leases::take(std::string node, Load load) {
  static const std::string find_demands = select_demands();
  static const std::string find_cancelled =
      fmt::format("SELECT 1 FROM hosted WHERE {} LIMIT 1", cancelled_queue);
  static const std::string lease_cancelled = lease_first(cancelled_queue, "?3");
  static const std::string lease_tenants =
      lease_first(fmt::format(tenants_queue, "?4"), allowed_count);

  const std::int64_t room = std::clamp<std::int64_t>(load.places - load.taken, 0, max_take);
  const auto limit = static_cast<std::int64_t>(limits_.max_running_per_tenant);
  const auto found =
      co_await store_->query({Statement{find_demands, volume_, room > 0 ? max_take : 0},
                              Statement{find_cancelled, volume_}, select_others(node)});
  std::vector<Demand> demands;
  std::int64_t work = 0;
  bool is_overdue = false;
  for (const Row& row : found[0]) {
    const std::int64_t running = row.integer("running");
    const Demand demand{row.text("name"), running, std::min(row.integer("queued"), limit - running),
                        row.integer("waited")};
    if (demand.ready <= 0) continue;
    demands.push_back(demand);
    work += demand.ready;
    is_overdue |= demand.microseconds > overdue_microseconds;
  }
  const std::int64_t places = std::min(
      room, is_overdue ? work : own_share(std::min(work, 16 * max_take), load, loads_in(found[2])));

  Scope scope;
  Statements statements;
  if (!found[1].empty()) statements.emplace_back(lease_cancelled, volume_, node, max_take);
  for (std::size_t i = 0; const std::int64_t share : tenants_shares(places, demands)) {
    const std::string& tenant = demands[i++].tenant;
    if (share == 0) continue;
    statements.emplace_back(lease_tenants, volume_, node, share, tenant, limit);
    scope.tenants.push_back(tenant);
  }
  std::vector<SessionKey> leased;
  if (statements.empty()) co_return leased;
  statements.push_back(update_load(node, {load.places, load.taken + places}));
  for (const Rows& rows : co_await store_->execute(std::move(scope), std::move(statements))) {
    for (const Row& row : rows) leased.push_back({row.text("tenant"), row.text("id")});
  }
  co_return leased;
}

Task<bool> Leases::reserve(std::string session, std::string node, SessionStatus also) {
  const auto results = co_await store_->execute(
      {session}, {Statement{"UPDATE hosted SET node = ?2 WHERE id = ?1 "
                            "AND (status IN ('idle', ?3) AND node IS NULL) IS TRUE RETURNING 1",
                            session, std::move(node), to_string(also)}});
  co_return !results[0].empty();
}

Task<std::vector<std::string>> Leases::release(std::vector<SessionLease> leases, bool crashed) {
  std::vector<std::string> statuses;
  if (leases.empty()) co_return statuses;
  Scope scope;
  Statements statements;
  for (const SessionLease& lease : leases) {
    scope.sessions.push_back(lease.session);
    statements.emplace_back(R"(
      UPDATE hosted SET node = NULL, since = clock(),
        crashes = crashes + CASE status WHEN 'running' THEN ?3 ELSE 0 END,
        status = CASE status WHEN 'running' THEN 'queued' ELSE status END
      WHERE id = ?1 AND (node = ?2) IS TRUE RETURNING status)",
                            lease.session, lease.node, crashed);
  }
  for (const Rows& rows : co_await store_->execute(std::move(scope), std::move(statements)))
    statuses.push_back(rows.empty() ? "" : rows[0].text("status"));
  co_return statuses;
}

Task<std::vector<SessionLease>> Leases::held_by(std::string node) {
  const auto found = co_await store_->query({Statement{R"(
    SELECT id, cancelled + (SELECT count(*) FROM messages m
      WHERE m.tenant = hosted.tenant AND session = id AND pending = 1 AND if_busy = 'steer')
      AS updates
    FROM hosted WHERE node = ?1)",
                                                       node}});
  std::vector<SessionLease> leases;
  for (const Row& row : found[0])
    leases.push_back({row.text("id"), node, {}, row.integer("updates") > 0});
  co_return leases;
}

Task<std::vector<SessionLease>> Leases::orphaned(std::string own_node) {
  const auto found = co_await store_->query({Statement{R"(
    WITH RECURSIVE n (name) AS (
      SELECT (SELECT min(node) FROM hosted WHERE node IS NOT NULL)
      UNION ALL
      SELECT (SELECT min(node) FROM hosted WHERE node > name) FROM n WHERE name IS NOT NULL)
    SELECT h.id AS id, node, (SELECT workspace FROM sessions WHERE id = h.id) AS workspace
    FROM (SELECT name FROM n WHERE name != ?1 /*pg EXCEPT SELECT id FROM nodes */) gone
      CROSS JOIN hosted h
    WHERE node = name AND volume IN ('', ?2)
    LIMIT 1000)",
                                                       std::move(own_node), volume_}});
  std::vector<SessionLease> leases;
  for (const Row& row : found[0])
    leases.push_back({row.text("id"), row.text("node"), row.text("workspace")});
  co_return leases;
}

Task<> Leases::publish(std::string node, Load load) {
  co_await store_->execute({}, {update_load(node, load)});
}

Task<std::vector<Load>> Leases::others(std::string node) {
  co_return loads_in((co_await store_->query({select_others(node)}))[0]);
}

Statement Leases::select_others(const std::string& node) const {
  return Statement{R"(/*pg SELECT places, taken FROM nodes
    WHERE id != ?1 AND volume = ?2 AND places > 0 AND expires > clock() */)",
                   node, volume_};
}

Statement Leases::update_load(const std::string& node, Load load) const {
  return Statement{"/*pg UPDATE nodes SET volume = ?2, places = ?3, taken = ?4 WHERE id = ?1 */",
                   node, volume_, load.places, load.taken};
}

}  // namespace tenter
