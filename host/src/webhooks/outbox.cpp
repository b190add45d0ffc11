#include "webhooks/outbox.hpp"

#include <tenter/io/random.hpp>

namespace tenter {

using namespace std::chrono_literals;

Statement Outbox::insertion(std::string endpoint, std::string session, std::string body,
                            std::string bare) {
  return Statement{R"(
    INSERT INTO outbox (id, endpoint, session, created, due, body, bare)
    VALUES (?1, ?2, ?3, clock(), clock(), ?4, ?5))",
                   "msg_" + random_id(26),
                   std::move(endpoint),
                   std::move(session),
                   std::move(body),
                   std::move(bare)};
}

/// The recursion visits each endpoint once, however much it has waiting.
Task<std::vector<std::string>> Outbox::endpoints_with_work() {
  const auto found = co_await store_->query({Statement{R"(
    WITH RECURSIVE e (name) AS (
      SELECT (SELECT min(endpoint) FROM outbox)
      UNION ALL
      SELECT (SELECT min(endpoint) FROM outbox WHERE endpoint > name) FROM e WHERE name IS NOT NULL)
    SELECT name FROM e WHERE (SELECT min(due) FROM outbox WHERE endpoint = name) <= clock())"}});
  std::vector<std::string> endpoints;
  for (const Row& row : found[0]) endpoints.push_back(row.text("name"));
  co_return endpoints;
}

Task<std::vector<Delivery>> Outbox::take(std::string endpoint, std::size_t count) {
  const auto taken =
      co_await store_->execute({}, {Statement{R"(
    WITH first AS MATERIALIZED (
      SELECT id FROM outbox WHERE endpoint = ?1 AND due <= (SELECT clock())
      ORDER BY due LIMIT ?2 /*pg FOR UPDATE SKIP LOCKED */)
    UPDATE outbox SET due = clock() + ?3, attempts = attempts + 1 WHERE id IN (SELECT id FROM first)
    RETURNING id, body, attempts, created)",
                                              std::move(endpoint), count, lease / 1us}});
  Rows rows = taken[0];
  std::ranges::sort(rows, {}, [](const Row& row) { return row.integer("created"); });
  std::vector<Delivery> deliveries;
  for (const Row& row : rows)
    deliveries.push_back(
        {row.text("id"), row.text("body"), static_cast<int>(row.integer("attempts"))});
  co_return deliveries;
}

Task<> Outbox::postpone(std::vector<std::string> ids, Duration delay) {
  Statements statements;
  for (std::string& id : ids) {
    statements.emplace_back(R"(
      UPDATE outbox SET due = clock() + ?2
      WHERE id = (SELECT id FROM outbox WHERE id = ?1 /*pg FOR UPDATE SKIP LOCKED */))",
                            std::move(id), delay / 1us);
  }
  co_await store_->execute({}, std::move(statements));
}

Task<> Outbox::remove(std::string id) {
  co_await store_->execute({}, {Statement{R"(
    DELETE FROM outbox
    WHERE id = (SELECT id FROM outbox WHERE id = ?1 /*pg FOR UPDATE SKIP LOCKED */))",
                                          std::move(id)}});
}

Task<std::size_t> Outbox::give_up(Duration age) {
  const auto removed = co_await store_->execute({}, {Statement{R"(
    WITH old AS MATERIALIZED (
      SELECT id FROM outbox WHERE created < (SELECT clock() - ?1)
      ORDER BY created LIMIT 10000 /*pg FOR UPDATE SKIP LOCKED */)
    DELETE FROM outbox WHERE id IN (SELECT id FROM old) RETURNING 1)",
                                                               age / 1us}});
  co_return removed[0].size();
}

}  // namespace tenter
