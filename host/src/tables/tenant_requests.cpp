#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "records/record_codec.hpp"
#include "records/release_1.hpp"
#include "session/session.hpp"
#include "store/chain.hpp"
#include "tables/host_tables.hpp"
#include "text/digest.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;
using Kind = HostError::Kind;

constexpr std::size_t max_page = 1000;
constexpr std::array<std::string_view, 4> if_busy_names{"queue", "steer", "interrupt", "reject"};

std::string select_hosted(std::string_view conditions) {
  return fmt::format(
      // A run whose connection waits for an answer stays in memory, and keeps its lease.
      "SELECT h.id AS id, h.created AS time, CASE WHEN h.status != 'running' THEN h.status "
      "WHEN EXISTS (SELECT 1 FROM approvals a WHERE a.session = h.id AND a.stage = 'pending') "
      "THEN 'waiting' ELSE h.status END AS status, workspace, title, steps, last_run, volume "
      "FROM hosted h JOIN sessions s ON s.id = h.id WHERE {}",
      conditions);
}

/// Why a message cannot be taken, or ''. An index holds only the messages that are pending.
constexpr std::string_view objection = R"(CASE
  WHEN NOT EXISTS (SELECT 1 FROM hosted WHERE id = ?1 AND (tenant = ?2) IS TRUE) THEN 'unknown'
  WHEN EXISTS (SELECT 1 FROM messages WHERE session = ?1 AND token = ?3 AND token != '')
    THEN 'repeat'
  WHEN ?4 = 'reject' AND (SELECT status FROM hosted WHERE id = ?1) != 'idle' THEN 'busy'
  WHEN (SELECT sum(tokens) FROM spending WHERE tenant = ?2 AND period = clock() / ?5) >= ?6
    THEN 'tokens'
  WHEN (SELECT count(*) FROM messages WHERE tenant = ?2 AND session = ?1 AND pending = 1) >= ?7
    THEN 'session'
  WHEN (SELECT sum(count) FROM tallies WHERE kind = 'queued' AND tenant = ?2) >= ?8 THEN 'tenant'
  WHEN (SELECT sum(count) FROM tallies WHERE kind = 'all queued') >= ?9 THEN 'host'
  /*pg WHEN (SELECT volume NOT IN ('', ?10) AND volume NOT IN (SELECT volume FROM nodes)
    FROM hosted WHERE id = ?1) THEN 'volume' */
  ELSE '' END)";

SessionStatus status_named(std::string_view name) {
  using enum SessionStatus;
  for (const SessionStatus status : {queued, running, waiting}) {
    if (to_string(status) == name) return status;
  }
  return idle;
}

std::optional<RunResult> result_in(std::string_view text) {
  const auto stored = parse_object(text);
  if (!stored) return std::nullopt;
  RunResult result{.session_id = std::string{string_in(*stored, "session_id")},
                   .text = std::string{string_in(*stored, "text")},
                   .steps = static_cast<int>(integer_in(*stored, "steps").value_or(0)),
                   .error = std::string{string_in(*stored, "error")}};
  result.reason = parse_end_reason(string_in(*stored, "reason"))
                      .value_or(reason_for_status(string_in(*stored, "status")));
  result.status = status_of(result.reason);
  const auto count = [&](std::string_view name) {
    return integer_in(stored->at("usage").as_object(), name).value_or(0);
  };
  result.usage = {count("input_tokens"), count("output_tokens"), count("cached_tokens"),
                  count("cache_write_tokens")};
  return result;
}

HostedSession session_in(const Row& row, const std::string& tenant, std::string_view volume) {
  return {.key = {tenant, row.text("id")},
          .status = status_named(row.text("status")),
          .workspace = row.text("workspace"),
          .title = row.text("title"),
          .steps = static_cast<int>(row.integer("steps")),
          .created = time_of(row.integer("time")),
          .last_run = result_in(row.text("last_run")),
          .is_within_reach = row.text("volume").empty() || row.text("volume") == volume};
}

/// A page ends at a time and an id, which say nothing of other tenants.
struct Cursor {
  Cursor(const PageQuery& page, std::int64_t start) : time{start} {
    if (page.limit < 1 || page.limit > max_page)
      throw std::invalid_argument{fmt::format("a page's limit is from 1 to {}", max_page)};
    if (page.after.empty()) return;
    const char* end = page.after.data() + page.after.size();
    const auto [rest, error] = std::from_chars(page.after.data(), end, time);
    if (error != std::errc{} || *rest != '-')
      throw std::invalid_argument{R"("after" must be the "next" of the page before)"};
    id.assign(rest + 1, end);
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
    page.next = fmt::format("{}-{}", rows.back().text("time"), rows.back().text("id"));
  }
  for (const Row& row : rows) page.items.push_back(item_in(row));
  return page;
}

Statement withdraw_if_cancelled(const std::string& session) {
  return Statement{R"(
    UPDATE approvals SET stage = 'closed', args = ''
    WHERE session = ?1 AND (stage = 'pending') IS TRUE
      AND EXISTS (SELECT 1 FROM hosted WHERE id = ?1 AND cancelled = 1))",
                   session};
}

[[noreturn]] void throw_no_session() {
  throw HostError{Kind::not_found, "there is no such session; list the sessions to find its id"};
}

[[noreturn]] void throw_no_approval() {
  throw HostError{Kind::not_found, "there is no such approval; list those that are pending"};
}

Statement queue_if_answered(const std::string& session) {
  return Statement{R"(
    UPDATE hosted SET status = 'queued', since = clock()
    WHERE id = ?1 AND (status = 'waiting') IS TRUE
      AND EXISTS (SELECT 1 FROM approvals WHERE session = ?1 AND stage = 'decided'))",
                   session};
}

}  // namespace

Task<HostedSession> HostTables::create(record::Opened opened) {
  const std::int64_t now = ticks_of(std::chrono::system_clock::now());
  HostedSession session{.key = {opened.tenant, new_session_id()},
                        .workspace = opened.workspace,
                        .created = time_of(now)};
  const std::string& id = session.key.id;
  const Record first{std::move(opened)};
  co_await store_->append_with(
      id, 0, {&first, 1},
      {Statement{"INSERT INTO hosted (id, tenant, created, volume) VALUES (?1, ?2, ?3, ?4)", id,
                 session.key.tenant, now, volume_}});
  co_return session;
}

Task<HostedSession> HostTables::find(SessionKey session) {
  static const std::string sql = select_hosted("h.id = ?2 AND (tenant = ?1) IS TRUE");
  const auto found = co_await store_->query({Statement{sql, session.tenant, session.id}});
  if (found[0].empty()) throw_no_session();
  co_return session_in(found[0][0], session.tenant, volume_);
}

Task<Page<HostedSession>> HostTables::sessions(std::string tenant, PageQuery page,
                                               std::optional<SessionStatus> status) {
  static const std::string all = select_hosted(
      "tenant = ?1 AND (h.created, h.id) < (?2, ?3) ORDER BY h.created DESC, h.id DESC LIMIT ?4");
  // With `=`, the status would drop out of the order, and the tenant's whole index would do.
  static const std::string some = select_hosted(
      "h.status IN (?5 /*pg , ?5 */) AND tenant = ?1 AND (h.created, h.id) < (?2, ?3) "
      "ORDER BY h.status DESC, h.created DESC, h.id DESC LIMIT ?4");
  const Cursor after{page, INT64_MAX};
  Statement statement{status ? some : all, tenant, after.time, after.id, page.limit + 1};
  if (status) statement.values.emplace_back(std::string{to_string(*status)});
  auto found = co_await store_->query({std::move(statement)});
  co_return page_of<HostedSession>(std::move(found[0]), page.limit, [&](const Row& row) {
    return session_in(row, tenant, volume_);
  });
}

Task<std::int64_t> HostTables::accept(SessionKey session, Submission message) {
  static const std::string ask = fmt::format("SELECT {} AS objection", objection);
  static const std::string insert = fmt::format(R"(
    INSERT INTO messages (session, tenant, token, if_busy, number, digest, body)
    SELECT ?1, ?2, ?3, ?4,
      (SELECT coalesce(max(number), 0) + 1 FROM messages WHERE session = ?1), ?11, ?12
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
    return Statement{sql,
                     session.id,
                     session.tenant,
                     message.idempotency_key,
                     if_busy_names.at(static_cast<std::size_t>(message.if_busy)),
                     token_window(),
                     limits_.tokens_per_tenant > 0 ? limits_.tokens_per_tenant : INT64_MAX,
                     limits_.max_queued_per_session,
                     limits_.max_queued_per_tenant,
                     limits_.max_queued,
                     volume_,
                     std::move(more)...};
  };
  const std::string digest = message.idempotency_key.empty() ? "" : sha256({message.text});
  Statements statements{given(ask), Statement{"SELECT number, digest FROM messages "
                                              "WHERE session = ?1 AND token = ?2 AND token != ''",
                                              session.id, message.idempotency_key}};
  if (message.if_busy == Submission::IfBusy::interrupt) {
    statements.insert(statements.end(), {given(interrupt), given(supersede_steering),
                                         withdraw_if_cancelled(session.id)});
  }
  statements.push_back(given(insert, digest, std::move(message.text)));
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
  if (reason == "tokens") throw out_of_tokens();
  if (reason == "repeat") {
    throw HostError{Kind::conflict,
                    "this idempotency key was used for another text; give each message its own"};
  }
  if (reason == "busy")
    throw HostError{Kind::conflict, "the session is busy; wait, or queue, steer or interrupt"};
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
      5s};
}

Task<bool> HostTables::cancel(SessionKey session) {
  static const std::string cancel_run = fmt::format(R"(
    UPDATE hosted SET cancelled = 1, message = {},
      status = CASE status WHEN 'waiting' THEN 'queued' ELSE status END
    WHERE id = ?1 AND (tenant = ?2 AND status != 'idle') IS TRUE RETURNING message)",
                                                    present_message);
  const auto results = co_await store_->execute(
      {session.id}, {Statement{cancel_run, session.id, session.tenant},
                     Statement{"SELECT 1 FROM hosted WHERE id = ?1 AND (tenant = ?2) IS TRUE",
                               session.id, session.tenant},
                     withdraw_if_cancelled(session.id)});
  if (results[1].empty()) throw_no_session();
  co_return !results[0].empty();
}

Task<Page<HostedApproval>> HostTables::approvals(std::string tenant, PageQuery page) {
  const Cursor after{page, 0};
  // An edit's diff is in the record that asked, which is among its session's last.
  auto found = co_await store_->query({Statement{R"(
    SELECT id, expires AS time, session, call_id, tool, args, reason,
      CASE WHEN tool IN ('write_file', 'patch_file') THEN (
        SELECT body FROM records
        WHERE session = (SELECT key FROM sessions WHERE sessions.id = a.session)
          AND body LIKE '{"type":"asked"%"id":"' || a.id || '"%'
        ORDER BY sequence DESC LIMIT 1) END AS asked
    FROM approvals a
    WHERE stage = 'pending' AND tenant = ?1 AND (expires, id) > (?2, ?3) AND expires > clock()
    ORDER BY expires, id LIMIT ?4)",
                                                 tenant, after.time, after.id, page.limit + 1}});
  co_return page_of<HostedApproval>(std::move(found[0]), page.limit, [](const Row& row) {
    const std::string& asked = row.text("asked");
    return HostedApproval{row.text("id"),
                          row.text("session"),
                          row.text("call_id"),
                          row.text("tool"),
                          parse_object(row.text("args")).value(),
                          row.text("reason"),
                          time_of(row.integer("time")),
                          asked.empty() ? "" : std::get<record::Asked>(decode(asked).body).diff};
  });
}

Task<> HostTables::answer(std::string tenant, std::string id, Approval approval) {
  const Statement find{
      "SELECT stage, decided_by, session FROM approvals WHERE id = ?1 AND tenant = ?2", id, tenant};
  const auto asked = co_await store_->query({find});
  if (asked[0].empty()) throw_no_approval();
  const std::string& session = asked[0][0].text("session");
  const auto results = co_await store_->execute(
      {session}, {Statement{R"(
         UPDATE approvals SET stage = 'decided', allowed = ?2, decided_by = ?3, remark = ?4
         WHERE id = ?1 AND (stage = 'pending' AND expires > clock()) IS TRUE RETURNING 1)",
                            id, approval.action() == Approval::Action::allow, approval.by(),
                            approval.reason()},
                  find, queue_if_answered(session)});
  if (!results[0].empty()) co_return;
  if (results[1].empty()) throw_no_approval();
  const Row& found = results[1][0];
  const std::string by = found.text("stage") == "pending" ? "expiry" : found.text("decided_by");
  throw HostError{Kind::conflict, by.empty() ? "the approval was withdrawn, as its call has ended"
                                             : "the approval was settled already, by " + by};
}

Task<bool> HostTables::expire_approvals() {
  const auto due = co_await store_->query({Statement{R"(
    SELECT session FROM approvals WHERE stage = 'pending' AND expires <= clock()
    ORDER BY expires LIMIT 500)"}});
  if (due[0].empty()) co_return false;
  Scope scope;
  Statements statements;
  for (const Row& row : due[0]) {
    const std::string& session = scope.sessions.emplace_back(row.text("session"));
    statements.emplace_back(R"(
      UPDATE approvals SET stage = 'decided', decided_by = 'expiry',
        remark = 'Nobody answered the request for approval in time.'
      WHERE session = ?1 AND (stage = 'pending' AND expires <= clock()) IS TRUE)",
                            session);
    statements.push_back(queue_if_answered(session));
  }
  co_await store_->execute(std::move(scope), std::move(statements));
  co_return true;
}

Task<std::map<SessionStatus, std::int64_t>> HostTables::count_by_status() {
  using enum SessionStatus;
  std::map<SessionStatus, std::int64_t> counts{{idle, 0}, {queued, 0}, {running, 0}, {waiting, 0}};
  const auto found = co_await store_->query(
      {Statement{"SELECT status, count(*) AS count FROM hosted GROUP BY status"}});
  for (const Row& row : found[0]) counts[status_named(row.text("status"))] = row.integer("count");
  co_return counts;
}

}  // namespace tenter
