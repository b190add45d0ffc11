#include <array>
#include <utility>

#include <fmt/format.h>

#include "async/blocking.hpp"
#include "records/record_codec.hpp"
#include "tables/host_tables.hpp"
#include "tables/rows.hpp"
#include "text/digest.hpp"
#include "tracing/span_context.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;
using Kind = HostError::Kind;

constexpr std::array<std::string_view, 4> if_busy_names{"queue", "steer", "interrupt", "reject"};

/// Why a message cannot be taken, or ''. An index holds only the messages that are pending.
constexpr std::string_view objection = R"(CASE
  WHEN NOT EXISTS (SELECT 1 FROM hosted WHERE id = ?1 AND (tenant = ?2) IS TRUE) THEN 'unknown'
  WHEN EXISTS (SELECT 1 FROM messages WHERE session = ?1 AND token = ?3 AND token != '')
    THEN 'repeat'
  WHEN ?4 = 'reject' AND (SELECT status FROM hosted WHERE id = ?1) != 'idle' THEN 'busy'
  WHEN (SELECT sum(tokens) FROM spending WHERE tenant = ?2 AND period = clock() / ?5) >= ?6
    THEN 'tokens'
  WHEN (SELECT sum(cost) FROM spending WHERE tenant = ?2 AND period = clock() / ?5) >= ?10
    THEN 'cost'
  WHEN (SELECT count(*) FROM messages
    WHERE tenant = ?2 AND session = ?1 AND pending = 1 AND cancelled = 0) >= ?7 THEN 'session'
  WHEN (SELECT sum(count) FROM tallies WHERE kind = 'queued' AND tenant = ?2) >= ?8 THEN 'tenant'
  WHEN (SELECT sum(count) FROM tallies WHERE kind = 'all queued') >= ?9 THEN 'host'
  /*pg WHEN (SELECT volume NOT IN ('', ?11) AND volume NOT IN (SELECT volume FROM nodes)
    FROM hosted WHERE id = ?1) THEN 'volume' */
  ELSE '' END)";

Statement withdraw_if_cancelled(const std::string& session) {
  static const std::string sql = fmt::format(R"({}
    WHERE session = ?1 AND (stage = 'pending') IS TRUE
      AND EXISTS (SELECT 1 FROM hosted WHERE id = ?1 AND cancelled = 1))",
                                             close_approvals);
  return Statement{sql, session};
}

std::string digest_of(const Submission& message) {
  std::string digest = sha256({message.text});
  for (const Image& image : message.images) digest = sha256({digest, image.digest()});
  return digest;
}

std::string stored_form(const TraceContext& parent) {
  const auto context = SpanContext::parse(parent);
  return context ? context->traceparent() + ' ' + context->state : "";
}

HostedMessage message_in(const Row& row) {
  using enum HostedMessage::Status;
  HostedMessage message{.number = row.integer("id"),
                        .text = row.text("body"),
                        .is_cancelled = row.integer("cancelled") != 0,
                        .result = result_in(row.text("result"))};
  if (row.integer("pending") == 0)
    message.status = row.integer("is_present") != 0 ? running : finished;
  return message;
}

}  // namespace

Task<std::int64_t> HostTables::accept(SessionKey session, Submission message) {
  static const std::string ask = fmt::format("SELECT {} AS objection", objection);
  static const std::string insert = fmt::format(R"(
    INSERT INTO messages (session, tenant, token, if_busy, number, digest, body, images, trace)
    SELECT ?1, ?2, ?3, ?4,
      (SELECT coalesce(max(number), 0) + 1 FROM messages WHERE session = ?1), ?12, ?13, ?14, ?15
    WHERE {} = '' RETURNING number)",
                                                objection);
  // These come before the insertion, which changes the answer. An earlier interrupt that has not
  // started needs no cancelling: see `Assignment::superseded`.
  static const std::string interrupt = fmt::format(R"(
    UPDATE hosted SET cancelled = 1, message = {},
      status = CASE status WHEN 'waiting' THEN 'queued' ELSE status END
    WHERE id = ?1 AND (status != 'idle') IS TRUE AND {} = ''
      AND (message IS NOT NULL OR NOT EXISTS (SELECT 1 FROM messages
        WHERE tenant = ?2 AND session = ?1 AND pending = 1 AND if_busy = 'interrupt')))",
                                                   present_message, objection);
  // Like an earlier interrupt, such a message then joins the history, and is not acted on.
  static const std::string supersede_steering = fmt::format(R"(
    UPDATE messages SET if_busy = 'interrupt'
    WHERE tenant = ?2 AND session = ?1 AND pending = 1 AND if_busy = 'steer' AND {} = '')",
                                                            objection);
  const auto given = [&](std::string_view sql, auto... more) {
    return Statement{
        sql,
        session.id,
        session.tenant,
        message.idempotency_key,
        if_busy_names.at(static_cast<std::size_t>(message.if_busy)),
        token_window(),
        limits_.tokens_per_tenant > 0 ? limits_.tokens_per_tenant : INT64_MAX,
        limits_.max_queued_per_session,
        limits_.max_queued_per_tenant,
        limits_.max_queued,
        limits_.cost_usd_per_tenant > 0 ? from_dollars(limits_.cost_usd_per_tenant) : INT64_MAX,
        volume_,
        std::move(more)...};
  };
  const std::string digest = message.idempotency_key.empty() ? "" : digest_of(message);
  std::string images;
  if (!message.images.empty())
    images = co_await computing([&] { return encode_images(message.images); });
  Statements statements{given(ask), Statement{"SELECT number, digest FROM messages "
                                              "WHERE session = ?1 AND token = ?2 AND token != ''",
                                              session.id, message.idempotency_key}};
  if (message.if_busy == Submission::IfBusy::interrupt) {
    statements.insert(statements.end(), {given(interrupt), given(supersede_steering),
                                         withdraw_if_cancelled(session.id)});
  }
  statements.push_back(given(insert, digest, std::move(message.text), std::move(images),
                             stored_form(message.trace_parent)));
  statements.emplace_back(R"(
    UPDATE hosted SET status = 'queued', since = clock()
    WHERE id = ?1 AND (status = 'idle') IS TRUE
      AND EXISTS (SELECT 1 FROM messages WHERE tenant = ?2 AND session = ?1 AND pending = 1))",
                          session.id, session.tenant);
  const auto results =
      co_await store_->execute({session.id, session.tenant}, std::move(statements));

  const std::string& reason = results[0].at(0).text("objection");
  if (reason.empty()) co_return results[results.size() - 2].at(0).integer("number");
  if (reason != "repeat" || results[1].at(0).text("digest") != digest) refuse(reason);
  co_return results[1][0].integer("number");
}

void HostTables::refuse(std::string_view reason) const {
  if (reason == "unknown") throw_no_session();
  if (reason == "tokens") throw used_up(EndReason::tenant_tokens);
  if (reason == "cost") throw used_up(EndReason::tenant_cost);
  if (reason == "repeat") throw_key_reused("message");
  if (reason == "busy")
    throw HostError{Kind::conflict,
                    "the session is busy; wait, or queue, steer or interrupt",
                    {},
                    "session_busy"};
  if (reason == "volume") {
    throw HostError{Kind::unavailable,
                    "no node can see the session's workspace; have the operator mount its volume",
                    5s};
  }
  if (reason == "host")
    throw HostError{Kind::unavailable, "the host's queue is full; try again later", 5s};
  throw HostError{
      Kind::over_limit,
      fmt::format(
          "the {}'s queue is full, with {} messages; wait for some of them to run", reason,
          reason == "session" ? limits_.max_queued_per_session : limits_.max_queued_per_tenant),
      5s, "queue_full"};
}

Task<Page<HostedMessage>> HostTables::messages(SessionKey session, PageQuery page,
                                               std::optional<HostedMessage::Status> status,
                                               std::string idempotency_key) {
  const int wanted = status ? static_cast<int>(*status) : -1;
  const Cursor after{page, 0};
  auto found = co_await store_->query(
      {Statement{"SELECT 1 FROM hosted WHERE id = ?1 AND (tenant = ?2) IS TRUE", session.id,
                 session.tenant},
       Statement{R"(
        SELECT number AS id, number AS time, pending, body,
          (SELECT 1 FROM hosted WHERE id = ?1 AND message IN (m.number, m.run)) AS is_present,
          cancelled + (SELECT count(*) FROM hosted h
            WHERE id = ?1 AND message = m.number AND h.cancelled = 1) AS cancelled,
          (SELECT result FROM messages r WHERE r.session = ?1 AND r.number = m.run) AS result
        FROM messages m WHERE session = ?1 AND number > ?3 AND (tenant = ?2) IS TRUE
          AND ?6 IN ('', token)
          AND ?5 IN (-1, CASE WHEN pending = 1 THEN 0
            WHEN (SELECT message FROM hosted WHERE id = ?1) IN (m.number, m.run) THEN 1 ELSE 2 END)
        ORDER BY number LIMIT ?4)",
                 session.id, session.tenant, after.time, page.limit + 1, wanted, idempotency_key}});
  if (found[0].empty()) throw_no_session();
  co_return co_await computing(
      [&] { return page_of<HostedMessage>(std::move(found[1]), page.limit, message_in); });
}

Task<bool> HostTables::cancel(SessionKey session, Cancellation cancellation) {
  constexpr std::string_view is_new =
      "NOT EXISTS (SELECT 1 FROM cancellations WHERE session = ?1 AND token = ?3)";
  constexpr std::string_view named_run =
      "(SELECT run FROM messages WHERE session = ?1 AND number = ?4)";
  static const std::string cancel_run = fmt::format(R"(
    UPDATE hosted SET cancelled = 1, message = {0},
      status = CASE status WHEN 'waiting' THEN 'queued' ELSE status END
    WHERE id = ?1 AND (tenant = ?2 AND status != 'idle') IS TRUE AND {1}
      AND (?4 = 0 OR {0} IN (?4, {2})))",
                                                    present_message, is_new, named_run);
  // A run in memory may be taking the steering at this moment.
  static const std::string cancel_queued = fmt::format(R"(
    UPDATE messages SET cancelled = 1, if_busy = CASE if_busy WHEN 'steer' THEN 'queue' ELSE if_busy END
    WHERE session = ?1 AND number = ?4 AND (tenant = ?2 AND pending = 1) IS TRUE AND {}
      AND (if_busy != 'steer' OR (SELECT status FROM hosted WHERE id = ?1) != 'running'))",
                                                       is_new);
  static const std::string ended = fmt::format(R"(coalesce(
    (SELECT message FROM hosted WHERE id = ?1 AND cancelled = 1 AND (?4 = 0 OR message IN (?4, {}))),
    (SELECT number FROM messages WHERE session = ?1 AND number = ?4 AND (pending = 1 AND cancelled = 1) IS TRUE),
    0))",
                                               named_run);
  constexpr std::string_view is_steering = R"(EXISTS (SELECT 1 FROM messages
    WHERE session = ?1 AND number = ?4 AND (pending = 1 AND if_busy = 'steer') IS TRUE))";
  constexpr std::string_view exists =
      "(?4 = 0 OR EXISTS (SELECT 1 FROM messages WHERE session = ?1 AND number = ?4))";
  static const std::string remember = fmt::format(R"(
    INSERT INTO cancellations SELECT ?1, ?3, ?4, {} FROM hosted
    WHERE id = ?1 AND (tenant = ?2) IS TRUE AND ?3 != '' AND {} AND {} AND NOT {})",
                                                  ended, is_new, exists, is_steering);
  static const std::string report = fmt::format(R"(
    SELECT coalesce(c.message, {}) AS ended, coalesce(asked, ?4) AS asked,
      CASE WHEN NOT {} THEN 'unknown' WHEN {} THEN 'steering' END AS objection
    FROM hosted h LEFT JOIN cancellations c ON c.session = ?1 AND c.token = ?3
    WHERE id = ?1 AND (tenant = ?2) IS TRUE)",
                                                ended, exists, is_steering);

  Statements statements;
  for (const std::string* sql : {&cancel_run, &cancel_queued, &remember, &report})
    statements.emplace_back(*sql, session.id, session.tenant, cancellation.idempotency_key,
                            cancellation.message);
  statements.push_back(withdraw_if_cancelled(session.id));
  const auto results = co_await store_->execute({session.id}, std::move(statements));
  if (results[3].empty()) throw_no_session();
  const Row& outcome = results[3][0];
  if (outcome.integer("asked") != cancellation.message) throw_key_reused("cancellation");
  if (outcome.integer("ended") != 0) co_return true;
  if (outcome.text("objection") == "unknown")
    throw HostError{Kind::not_found, "there is no such message; list the session's messages"};
  if (outcome.text("objection") == "steering") {
    throw HostError{Kind::conflict,
                    "the message is about to join the present run; cancel that run",
                    {},
                    "session_busy"};
  }
  co_return false;
}

}  // namespace tenter
