#include <utility>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "host/ledger.hpp"

namespace tenter {
namespace {

std::vector<SessionKey> keys_in(const Rows& rows) {
  std::vector<SessionKey> keys;
  keys.reserve(rows.size());
  for (const Row& row : rows) keys.push_back({row.texts[0], row.texts[1]});
  return keys;
}

void add_ending(Statements& statements, const SessionKey& session, const RunResult& result) {
  if (result.status == RunStatus::waiting) {
    // An answer or a cancellation may have come while the run was on its way here.
    statements.emplace_back(R"(
      UPDATE hosted SET status = CASE WHEN cancelled = 1 OR EXISTS (
        SELECT 1 FROM approvals WHERE session = ?1 AND stage = 'decided')
        THEN 'queued' ELSE 'waiting' END
      WHERE id = ?1 RETURNING status)",
                            session.id);
    return;
  }
  statements.emplace_back(
      "UPDATE approvals SET stage = 'closed', args = '' "
      "WHERE session = ?1 AND stage IN ('pending', 'decided')",
      session.id);
  statements.emplace_back(R"(
    UPDATE hosted SET message = NULL, cancelled = 0, crashes = 0, last_run = ?3,
      status = CASE WHEN EXISTS (
        SELECT 1 FROM messages WHERE tenant = ?2 AND session = ?1 AND pending = 1)
        THEN 'queued' ELSE 'idle' END
    WHERE id = ?1 RETURNING status)",
                          session.id, session.tenant, json::serialize(to_json(result)));
}

}  // namespace

Task<std::vector<SessionKey>> Ledger::recover() {
  const auto results = co_await store_->execute(
      {Statement{"UPDATE hosted SET status = 'queued', crashes = crashes + 1 "
                 "WHERE status = 'running'"},
       Statement{"SELECT tenant, id FROM hosted WHERE status = 'queued' "
                 "ORDER BY message IS NULL, created"}});
  co_return keys_in(results[1]);
}

Task<std::optional<Orders>> Ledger::begin_turn(SessionKey session) {
  auto results =
      co_await store_->execute({Statement{R"(
         UPDATE hosted SET status = 'running', message = coalesce(message, (
           SELECT number FROM messages WHERE tenant = ?2 AND session = ?1 AND pending = 1
           ORDER BY if_busy = 'interrupt' DESC, number LIMIT 1))
         WHERE id = ?1 AND status = 'queued'
         RETURNING message, cancelled, crashes, (SELECT workspace FROM sessions WHERE id = ?1),
           (SELECT tokens FROM spending WHERE tenant = ?2 AND period = ?3),
           (SELECT count(*) FROM messages WHERE tenant = ?2 AND session = ?1 AND pending = 1
             AND if_busy = 'interrupt' AND number > hosted.message))",
                                          session.id, session.tenant, token_period()},
                                Statement{R"(
         SELECT number, body FROM messages WHERE tenant = ?2 AND session = ?1 AND pending = 1
           AND (if_busy = 'steer' OR number = (SELECT message FROM hosted WHERE id = ?1))
         ORDER BY number)",
                                          session.id, session.tenant},
                                Statement{"SELECT id, allowed, decided_by, remark FROM approvals "
                                          "WHERE session = ?1 AND stage = 'decided'",
                                          session.id}});
  if (results[0].empty()) co_return std::nullopt;

  const Row& state = results[0][0];
  Orders orders{.workspace = state.texts[3],
                .current = state.integer(0),
                .cancelled = state.integer(1) != 0,
                .superseded = state.integer(5) > 0,
                .crashes = static_cast<int>(state.integer(2)),
                .tokens = state.integer(4)};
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

Task<Balance> Ledger::commit(const SessionKey& session, std::int64_t expected,
                             std::span<const Record> records, Posting posting) {
  co_return balance_of(posting, co_await store_->append_with(session.id, expected, records,
                                                             statements_of(session, posting)));
}

Task<Balance> Ledger::post(const SessionKey& session, Posting posting) {
  co_return balance_of(posting, co_await store_->execute(statements_of(session, posting)));
}

/// The tokens come first and the ending last, where `balance_of` looks for them.
Statements Ledger::statements_of(const SessionKey& session, const Posting& posting) const {
  Statements statements;
  if (posting.tokens > 0) {
    statements.emplace_back(R"(
      INSERT INTO spending VALUES (?1, ?2, ?3) ON CONFLICT (tenant) DO UPDATE
      SET tokens = ?3 + CASE spending.period WHEN ?2 THEN spending.tokens ELSE 0 END, period = ?2
      RETURNING tokens)",
                            session.tenant, token_period(), posting.tokens);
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
      VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9))",
                            question.id, session.id, session.tenant, call, question.call_id,
                            question.tool, json::serialize(question.args), to_utf8(question.reason),
                            ticks_from_now(limits_.approval_lifetime));
  }
  if (posting.result) add_ending(statements, session, *posting.result);
  return statements;
}

Balance Ledger::balance_of(const Posting& posting, const std::vector<Rows>& results) const {
  return {posting.result && !results.back().empty() && results.back()[0].texts[0] == "queued",
          posting.tokens > 0 && is_out_of_tokens(results.front().at(0).integer(0))};
}

Task<> Ledger::put_back(std::string session, bool crashed) {
  co_await store_->execute(
      {Statement{"UPDATE hosted SET status = 'queued', crashes = crashes + ?2 "
                 "WHERE id = ?1 AND status = 'running'",
                 std::move(session), crashed}});
}

Task<std::vector<SessionKey>> Ledger::expire_approvals() {
  const std::int64_t now = ticks_from_now();
  const auto results = co_await store_->execute({Statement{R"(
         UPDATE hosted SET status = 'queued' WHERE status = 'waiting'
           AND id IN (SELECT session FROM approvals WHERE stage = 'pending' AND expires <= ?1))",
                                                           now},
                                                 Statement{R"(
         UPDATE approvals SET stage = 'decided', decided_by = 'expiry',
           remark = 'Nobody answered the request for approval in time.'
         WHERE stage = 'pending' AND expires <= ?1 RETURNING tenant, session)",
                                                           now}});
  co_return keys_in(results[1]);
}

Task<std::vector<std::pair<std::int64_t, std::string>>> Ledger::records_after(
    std::string session, std::int64_t sequence) {
  auto found = co_await store_->query({Statement{R"(
    SELECT sequence, body FROM records
    WHERE session = (SELECT key FROM sessions WHERE id = ?1) AND sequence > ?2
    ORDER BY sequence LIMIT ?3)",
                                                 std::move(session), sequence, records_per_page}});
  std::vector<std::pair<std::int64_t, std::string>> records;
  for (Row& row : found[0]) records.emplace_back(row.integer(0), std::move(row.texts[1]));
  co_return records;
}

std::int64_t Ledger::token_period() const {
  return std::chrono::system_clock::now().time_since_epoch() / limits_.token_window;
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
