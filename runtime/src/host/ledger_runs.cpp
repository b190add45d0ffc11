#include <utility>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "host/ledger.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view select_tokens =
    "SELECT sum(tokens) FROM spending WHERE tenant = ?1 AND period = clock() / ?2";

void add_ending(Statements& statements, const SessionKey& session, const RunResult& result) {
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
  statements.emplace_back(
      "UPDATE approvals SET stage = 'closed', args = '' "
      "WHERE session = ?1 AND stage IN ('pending', 'decided')",
      session.id);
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
                          session.id, session.tenant, json::serialize(to_json(result)));
}

}  // namespace

Task<std::optional<Orders>> Ledger::begin_turn(SessionKey session, std::string node) {
  static const std::string take_message = fmt::format(R"(
    UPDATE hosted SET message = {}
    WHERE id = ?1 AND (status = 'running' AND node = ?3) IS TRUE
    RETURNING message, cancelled, crashes, (SELECT workspace FROM sessions WHERE id = ?1),
      (SELECT count(*) FROM messages WHERE tenant = ?2 AND session = ?1 AND pending = 1
        AND if_busy = 'interrupt' AND number > hosted.message))",
                                                      present_message);
  auto results = co_await store_->execute(
      {{session.id}},
      {Statement{take_message, session.id, session.tenant, node},
       Statement{R"(
         SELECT number, body FROM messages WHERE tenant = ?2 AND session = ?1 AND pending = 1
           AND (if_busy = 'steer' OR number = (SELECT message FROM hosted WHERE id = ?1))
         ORDER BY number)",
                 session.id, session.tenant},
       Statement{"SELECT id, allowed, decided_by, remark FROM approvals "
                 "WHERE session = ?1 AND stage = 'decided'",
                 session.id},
       Statement{select_tokens, session.tenant, token_window()},
       Statement{"/*pg SELECT node FROM watchers WHERE session = ?1 AND node != ?2 */", session.id,
                 node}});
  if (results[0].empty()) co_return std::nullopt;

  const Row& state = results[0][0];
  Orders orders{.workspace = state.texts[3],
                .current = state.integer(0),
                .cancelled = state.integer(1) != 0,
                .superseded = state.integer(4) > 0,
                .crashes = static_cast<int>(state.integer(2)),
                .tokens = results[3].at(0).integer(0)};
  for (const Row& row : results[4]) orders.audience.push_back(row.texts[0]);
  for (Row& row : results[1]) {
    if (row.integer(0) == orders.current) {
      orders.prompt = std::move(row.texts[1]);
    } else {
      orders.steering.push_back({row.integer(0), std::move(row.texts[1])});
    }
  }
  for (const Row& row : results[2]) {
    orders.answers.emplace(row.texts[0], row.integer(1) != 0
                                             ? Approval::allow(row.texts[2], row.texts[3])
                                             : Approval::deny(row.texts[3], row.texts[2]));
  }
  co_return orders;
}

Task<News> Ledger::news(SessionKey session) {
  auto found = co_await store_->query(
      {Statement{"SELECT message FROM hosted WHERE id = ?1 AND cancelled = 1", session.id},
       Statement{"SELECT number, body FROM messages WHERE tenant = ?2 AND session = ?1 "
                 "AND pending = 1 AND if_busy = 'steer' ORDER BY number",
                 session.id, session.tenant}});
  News news{.cancelled = found[0].empty() ? 0 : found[0][0].integer(0)};
  for (Row& row : found[1]) news.steering.push_back({row.integer(0), std::move(row.texts[1])});
  co_return news;
}

Task<bool> Ledger::commit(const SessionKey& session, const std::string& node, std::int64_t expected,
                          std::span<const Record> records, Posting posting) {
  Statements statements = statements_of(session, node, posting);
  const bool may_run_out = posting.tokens > 0 && limits_.tokens_per_tenant > 0;
  if (may_run_out) statements.emplace_back(select_tokens, session.tenant, token_window());
  const auto results =
      co_await store_->append_with(session.id, expected, records, std::move(statements));
  co_return may_run_out && !results.empty() && is_out_of_tokens(results.back().at(0).integer(0));
}

Task<> Ledger::post(const SessionKey& session, const std::string& node, Posting posting) {
  co_await store_->execute({{session.id}}, statements_of(session, node, posting));
}

Statements Ledger::statements_of(const SessionKey& session, const std::string& node,
                                 const Posting& posting) const {
  Statements statements;
  // The next node to get a seat reads its orders before it claims the session.
  if (posting.result || !posting.taken_messages.empty()) {
    statements.emplace_back("SELECT /*pg insist */ (node = ?2) FROM hosted WHERE id = ?1",
                            session.id, node);
  }
  if (posting.tokens > 0) {
    statements.emplace_back(R"(
      INSERT INTO spending (tenant, period, tokens) VALUES (?1, clock() / ?2, ?3)
      ON CONFLICT (tenant /*pg , writer */) DO UPDATE SET period = excluded.period,
        tokens = ?3 + CASE spending.period WHEN excluded.period THEN spending.tokens ELSE 0 END)",
                            session.tenant, token_window(), posting.tokens);
  }
  // The row stays, for its number and its key.
  for (const std::int64_t number : posting.taken_messages) {
    statements.emplace_back(
        "UPDATE messages SET pending = 0, body = '' WHERE session = ?1 AND number = ?2", session.id,
        number);
  }
  for (const std::size_t call : posting.settled_calls) {
    statements.emplace_back(
        "UPDATE approvals SET stage = 'closed', args = '' "
        "WHERE session = ?1 AND stage IN ('pending', 'decided') AND place = ?2",
        session.id, call);
  }
  for (const auto& [call, question] : posting.questions) {
    statements.emplace_back(R"(
      INSERT INTO approvals (id, session, tenant, place, call_id, tool, args, reason, expires)
      VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, clock() + ?9))",
                            question.id, session.id, session.tenant, call, question.call_id,
                            question.tool, json::serialize(question.args), to_utf8(question.reason),
                            limits_.approval_lifetime / 1us);
  }
  if (posting.result) add_ending(statements, session, *posting.result);
  return statements;
}

Task<std::optional<std::int64_t>> Ledger::length_of(std::string session) {
  const auto found = co_await store_->query({Statement{
      "SELECT length FROM sessions WHERE id = ?1 AND status != 'deleted'", std::move(session)}});
  if (found[0].empty()) co_return std::nullopt;
  co_return found[0][0].integer(0);
}

Task<std::vector<std::pair<std::int64_t, std::string>>> Ledger::records_after(std::string session,
                                                                              std::int64_t sequence,
                                                                              std::int64_t last) {
  auto found =
      co_await store_->query({Statement{R"(
    SELECT sequence, body FROM records
    WHERE session = (SELECT key FROM sessions WHERE id = ?1) AND sequence > ?2 AND sequence <= ?3
    ORDER BY sequence LIMIT ?4)",
                                        std::move(session), sequence, last, records_per_page}});
  std::vector<std::pair<std::int64_t, std::string>> records;
  for (Row& row : found[0]) records.emplace_back(row.integer(0), std::move(row.texts[1]));
  co_return records;
}

std::int64_t Ledger::token_window() const {
  return limits_.token_window / 1us;
}

HostError Ledger::out_of_tokens() const {
  const auto elapsed = std::chrono::system_clock::now().time_since_epoch() % limits_.token_window;
  const auto wait = std::chrono::ceil<std::chrono::seconds>(limits_.token_window - elapsed);
  return {HostError::Kind::over_limit,
          fmt::format("the tenant has used its {} tokens; it gets more in {} s",
                      limits_.tokens_per_tenant, wait.count()),
          wait};
}

}  // namespace tenter
