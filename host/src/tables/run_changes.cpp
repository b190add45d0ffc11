#include <utility>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "records/record_codec.hpp"
#include "tables/host_tables.hpp"
#include "tables/rows.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view select_spending =
    "SELECT sum(tokens) AS tokens, sum(cost) AS cost FROM spending WHERE tenant = ?1 AND period = "
    "clock() / ?2";

Approval approval_in(const Row& row) {
  const std::string& by = row.text("decided_by");
  const std::string& remark = row.text("remark");
  return row.integer("allowed") != 0 ? Approval::allow(by, remark) : Approval::deny(remark, by);
}

bool has_images(const Row& row) {
  return !row.text("images").empty();
}

Task<Images> images_in(const Row& row) {
  return computing([&row] { return decode_images(row.text("images")); });
}

TraceContext trace_parent_in(const Row& row) {
  std::string_view state = row.text("trace");
  const std::string_view parent = take_field(state, " ");
  return {std::string{parent}, std::string{state}};
}

void add_usage(Statements& statements, const std::string& tenant, const TableChanges& changes,
               std::int64_t window) {
  const Usage& usage = changes.usage;
  if (changes.tokens == 0 && !usage.cost) return;
  statements.emplace_back(R"(
    INSERT INTO spending (tenant, period, tokens, cost) VALUES (?1, clock() / ?2, ?3, ?4)
    ON CONFLICT (tenant /*pg , writer */) DO UPDATE SET period = excluded.period,
      tokens = ?3 + CASE spending.period WHEN excluded.period THEN spending.tokens ELSE 0 END,
      cost = ?4 + CASE spending.period WHEN excluded.period THEN spending.cost ELSE 0 END)",
                          tenant, window, changes.tokens, usage.cost.value_or(0));
  statements.emplace_back(R"(
    INSERT INTO usage (tenant, day, model, input, output, cached, cache_write, cost, priced)
    VALUES (?1, clock() / 86400000000, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
    ON CONFLICT (tenant, day, model /*pg , writer */) DO UPDATE SET input = usage.input + ?3,
      output = usage.output + ?4, cached = usage.cached + ?5, cache_write = usage.cache_write + ?6,
      cost = usage.cost + ?7, priced = usage.priced + ?8)",
                          tenant, changes.model, usage.input_tokens, usage.output_tokens,
                          usage.cached_tokens, usage.cache_write_tokens, usage.cost.value_or(0),
                          usage.cost.has_value());
}

void add_ending(Statements& statements, const SessionKey& session, const RunResult& result) {
  static const std::string close_all =
      fmt::format("{} WHERE session = ?1 AND stage IN ('pending', 'decided')", close_approvals);
  if (result.status == RunStatus::waiting) {
    // An answer or a cancellation may have come while the run was on its way here.
    statements.emplace_back(R"(
      UPDATE hosted SET status = CASE WHEN cancelled = 1 OR EXISTS (
        SELECT 1 FROM approvals WHERE session = ?1 AND stage = 'decided')
        THEN 'queued' ELSE 'waiting' END
      WHERE id = ?1)",
                            session.id);
    return;
  }
  const std::string stored = json::serialize(to_json(result));
  statements.emplace_back(close_all, session.id);
  statements.emplace_back(
      "UPDATE messages SET result = ?3, cancelled = ?4 WHERE session = ?1 AND number = ?2",
      session.id, result.message_id, stored, result.status == RunStatus::cancelled);
  // Steering that this run has not taken gets a run of its own, unless it follows an interrupt.
  statements.emplace_back(R"(
    UPDATE messages SET if_busy = 'queue'
    WHERE tenant = ?2 AND session = ?1 AND pending = 1 AND if_busy = 'steer' AND NOT EXISTS (
      SELECT 1 FROM messages i WHERE i.tenant = ?2 AND i.session = ?1 AND i.pending = 1
        AND i.if_busy = 'interrupt' AND i.number < messages.number))",
                          session.id, session.tenant);
  statements.emplace_back(R"(
    UPDATE hosted SET message = NULL, cancelled = 0, crashes = 0, last_run = ?3,
      status = CASE WHEN EXISTS (
        SELECT 1 FROM messages WHERE tenant = ?2 AND session = ?1 AND pending = 1)
        THEN 'queued' ELSE 'idle' END
    WHERE id = ?1)",
                          session.id, session.tenant, stored);
}

}  // namespace

Task<std::optional<Assignment>> HostTables::begin_run(SessionKey session, std::string node) {
  static const std::string take_message = fmt::format(R"(
    UPDATE hosted SET message = {}
    WHERE id = ?1 AND (status = 'running' AND node = ?3) IS TRUE
    RETURNING message, crashes, cancelled + (SELECT count(*) FROM messages m
        WHERE session = ?1 AND number = hosted.message AND m.cancelled = 1) AS cancelled,
      (SELECT workspace FROM sessions WHERE id = ?1) AS workspace,
      (SELECT count(*) FROM messages WHERE tenant = ?2 AND session = ?1 AND pending = 1
        AND if_busy = 'interrupt' AND number > hosted.message) AS interrupts)",
                                                      present_message);
  const auto results = co_await store_->execute(
      {session.id},
      {Statement{take_message, session.id, session.tenant, node},
       Statement{R"(
         SELECT number, body, images, trace FROM messages
         WHERE tenant = ?2 AND session = ?1 AND pending = 1
           AND (if_busy = 'steer' OR number = (SELECT message FROM hosted WHERE id = ?1))
         ORDER BY number)",
                 session.id, session.tenant},
       Statement{"SELECT id, for_client, allowed, decided_by, remark, images FROM approvals "
                 "WHERE session = ?1 AND stage = 'decided'",
                 session.id},
       Statement{select_spending, session.tenant, token_window()},
       Statement{"/*pg SELECT node FROM watchers WHERE session = ?1 AND node != ?2 */", session.id,
                 node}});
  if (results[0].empty()) co_return std::nullopt;

  const Row& state = results[0][0];
  Assignment assignment{.workspace = state.text("workspace"),
                        .current = state.integer("message"),
                        .cancelled = state.integer("cancelled") != 0,
                        .superseded = state.integer("interrupts") > 0,
                        .crashes = static_cast<int>(state.integer("crashes")),
                        .used_up = ending_for(results[3].at(0))};
  for (const Row& row : results[4]) assignment.reader_nodes.push_back(row.text("node"));
  for (const Row& row : results[1]) {
    Images images;
    if (has_images(row)) images = co_await images_in(row);
    if (row.integer("number") == assignment.current) {
      assignment.prompt = row.text("body");
      assignment.images = std::move(images);
      assignment.trace_parent = trace_parent_in(row);
    } else {
      assignment.steering.push_back({row.integer("number"), row.text("body"), std::move(images)});
    }
  }
  for (const Row& row : results[2]) {
    if (row.integer("for_client") != 0) {
      ToolResult& result = assignment.client_results[row.text("id")];
      result = {row.text("remark"), row.integer("allowed") == 0};
      if (has_images(row)) result.images = co_await images_in(row);
    } else {
      assignment.answers.emplace(row.text("id"), approval_in(row));
    }
  }
  co_return assignment;
}

Task<std::optional<Approval>> HostTables::answer_to(std::string id) {
  const auto found = co_await store_->query({Statement{
      "SELECT allowed, decided_by, remark FROM approvals WHERE id = ?1 AND stage != 'pending'",
      std::move(id)}});
  if (found[0].empty()) co_return std::nullopt;
  co_return approval_in(found[0][0]);
}

Task<bool> HostTables::is_open(std::string id) {
  const auto found = co_await store_->query(
      {Statement{"SELECT id FROM approvals WHERE id = ?1 AND stage IN ('pending', 'decided')",
                 std::move(id)}});
  co_return !found[0].empty();
}

Task<RunUpdates> HostTables::updates(SessionKey session) {
  const auto found = co_await store_->query(
      {Statement{"SELECT message FROM hosted WHERE id = ?1 AND cancelled = 1", session.id},
       Statement{"SELECT number, body, images FROM messages WHERE tenant = ?2 AND session = ?1 "
                 "AND pending = 1 AND if_busy = 'steer' ORDER BY number",
                 session.id, session.tenant}});
  RunUpdates updates{.cancelled = found[0].empty() ? 0 : found[0][0].integer("message")};
  for (const Row& row : found[1]) {
    updates.steering.push_back({row.integer("number"), row.text("body")});
    if (has_images(row)) updates.steering.back().images = co_await images_in(row);
  }
  co_return updates;
}

Task<std::optional<Ending>> HostTables::commit(const SessionKey& session, const std::string& node,
                                               std::int64_t expected,
                                               std::span<const Record> records,
                                               TableChanges changes) {
  const bool may_run_out =
      changes.tokens > 0 && (limits_.tokens_per_tenant > 0 || limits_.cost_usd_per_tenant > 0);
  Statements statements = statements_of(session, node, std::move(changes));
  if (may_run_out) statements.emplace_back(select_spending, session.tenant, token_window());
  const auto results =
      co_await store_->append_with(session.id, expected, records, std::move(statements));
  if (!may_run_out || results.empty()) co_return std::nullopt;
  co_return ending_for(results.back().at(0));
}

Task<> HostTables::post(const SessionKey& session, const std::string& node, TableChanges changes) {
  co_await store_->execute({session.id}, statements_of(session, node, std::move(changes)));
}

Statements HostTables::statements_of(const SessionKey& session, const std::string& node,
                                     TableChanges changes) const {
  static const std::string close_call = fmt::format(
      "{} WHERE session = ?1 AND stage IN ('pending', 'decided') AND place = ?2", close_approvals);
  Statements statements = std::move(changes.deliveries);
  // The next node to get a lease reads its assignment before it claims the session.
  if (changes.result || !changes.taken_messages.empty()) {
    statements.emplace_back("SELECT /*pg insist */ (node = ?2) FROM hosted WHERE id = ?1",
                            session.id, node);
  }
  add_usage(statements, session.tenant, changes, token_window());
  // The row stays, for its number and its key.
  for (const std::int64_t number : changes.taken_messages) {
    statements.emplace_back(
        "UPDATE messages SET pending = 0, body = '', images = '', trace = '', run = ?3 "
        "WHERE session = ?1 AND number = ?2",
        session.id, number, changes.message);
  }
  for (const std::size_t call : changes.settled_calls)
    statements.emplace_back(close_call, session.id, call);
  for (const auto& [place, step, call, is_for_client, child, kind] : changes.waits) {
    statements.emplace_back(R"(
      INSERT INTO approvals
        (id, session, tenant, place, call_id, tool, args, reason, expires, for_client, agent)
      VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, clock() + ?9, ?10, ?11))",
                            call.id, session.id, session.tenant, place, call.call_id, call.tool,
                            json::serialize(call.args), to_utf8(call.reason),
                            limits_.approval_lifetime / 1us, is_for_client, call.agent);
  }
  if (changes.total_usage) {
    statements.emplace_back("UPDATE hosted SET usage = ?2 WHERE id = ?1", session.id,
                            json::serialize(to_json(*changes.total_usage)));
  }
  if (changes.result) add_ending(statements, session, *changes.result);
  return statements;
}

Task<std::optional<std::int64_t>> HostTables::length_of(std::string session) {
  const auto found = co_await store_->query({Statement{
      "SELECT length FROM sessions WHERE id = ?1 AND status != 'deleted'", std::move(session)}});
  if (found[0].empty()) co_return std::nullopt;
  co_return found[0][0].integer("length");
}

Task<std::vector<std::pair<std::int64_t, std::string>>> HostTables::records_after(
    std::string session, std::int64_t sequence, std::int64_t last) {
  // Events need no image's bytes.
  const auto found =
      co_await store_->query({Statement{R"(
    SELECT sequence,
      CASE WHEN body LIKE '{"type":"image"%' THEN '{"type":"image","time":0}' ELSE body END AS body
    FROM records
    WHERE session = (SELECT key FROM sessions WHERE id = ?1) AND sequence > ?2 AND sequence <= ?3
    ORDER BY sequence LIMIT ?4)",
                                        std::move(session), sequence, last, records_per_page}});
  std::vector<std::pair<std::int64_t, std::string>> records;
  for (const Row& row : found[0]) records.emplace_back(row.integer("sequence"), row.text("body"));
  co_return records;
}

std::int64_t HostTables::token_window() const {
  return limits_.token_window / 1us;
}

std::optional<Ending> HostTables::ending_for(const Row& spending) const {
  const auto ending = [&](EndReason limit) { return Ending{limit, used_up(limit).what()}; };
  if (limits_.tokens_per_tenant > 0 && spending.integer("tokens") >= limits_.tokens_per_tenant)
    return ending(EndReason::tenant_tokens);
  if (limits_.cost_usd_per_tenant > 0 &&
      spending.integer("cost") >= from_dollars(limits_.cost_usd_per_tenant))
    return ending(EndReason::tenant_cost);
  return std::nullopt;
}

HostError HostTables::used_up(EndReason limit) const {
  const auto elapsed = std::chrono::system_clock::now().time_since_epoch() % limits_.token_window;
  const auto wait = std::chrono::ceil<std::chrono::seconds>(limits_.token_window - elapsed);
  const std::string amount = limit == EndReason::tenant_tokens
                                 ? fmt::format("{} tokens", limits_.tokens_per_tenant)
                                 : fmt::format("${}", limits_.cost_usd_per_tenant);
  return {HostError::Kind::over_limit,
          fmt::format("the tenant has used its {}; it gets more in {} s", amount, wait.count()),
          wait, to_string(limit)};
}

}  // namespace tenter
