#include <utility>

#include <fmt/format.h>

#include "async/blocking.hpp"
#include "records/approval_kind.hpp"
#include "records/record_codec.hpp"
#include "store/chain.hpp"
#include "tables/host_tables.hpp"
#include "tables/rows.hpp"
#include "text/json_text.hpp"

// A call that waits for a client's result is a row of `approvals` too, and expires as they do.

namespace tenter {
namespace {

using Kind = HostError::Kind;

std::string select_approvals(std::string_view conditions) {
  // An edit's diff is in the record that asked, which is among its session's last.
  return fmt::format(R"(
    SELECT id, expires AS time, session, call_id, tool, args, reason, allowed, agent,
      CASE WHEN stage = 'pending' AND expires <= clock() THEN 'expiry' ELSE decided_by END AS decider,
      CASE WHEN stage = 'pending' AND expires > clock() THEN 1 END AS is_pending,
      CASE WHEN stage = 'pending' THEN (
        SELECT body FROM records
        WHERE session = (SELECT key FROM sessions WHERE sessions.id = a.session)
          AND body LIKE '%{{"type":"asked"%"id":"' || a.id || '"%'
        ORDER BY sequence DESC LIMIT 1) END AS asked
    FROM approvals a WHERE (for_client = 0) IS TRUE AND {})",
                     conditions);
}

std::string status_in(const Row& row) {
  if (row.integer("is_pending") != 0) return "pending";
  if (row.integer("allowed") != 0) return "allowed";
  return row.text("decider").empty() ? "withdrawn" : "denied";
}

HostedApproval hosted_approval_in(const Row& row) {
  HostedApproval approval{.id = row.text("id"),
                          .session_id = row.text("session"),
                          .call_id = row.text("call_id"),
                          .tool = row.text("tool"),
                          .args = parse_object(row.text("args")).value_or(json::object{}),
                          .reason = row.text("reason"),
                          .expires = time_of(row.integer("time")),
                          .status = status_in(row),
                          .decided_by = row.text("decider"),
                          .agent = row.text("agent")};
  if (row.text("asked").empty()) return approval;
  const Record stored = decode(row.text("asked"));
  if (const auto* asked = stored.unwrapped().second.as<record::Asked>()) {
    approval.diff = asked->diff;
    approval.kind = approval_kind(*asked, approval.tool);
  }
  return approval;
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

Task<Page<HostedApproval>> HostTables::approvals(std::string tenant, PageQuery page,
                                                 std::string session) {
  static const std::string all = select_approvals(R"(
    stage = 'pending' AND tenant = ?1 AND (expires, id) > (?2, ?3) AND expires > clock()
    ORDER BY expires, id LIMIT ?4)");
  static const std::string sessions = select_approvals(R"(session = ?5 AND (
    stage = 'pending' AND tenant = ?1 AND (expires, id) > (?2, ?3) AND expires > clock()) IS TRUE
    ORDER BY expires, id LIMIT ?4)");
  const Cursor after{page, 0};
  auto found = co_await store_->query({Statement{session.empty() ? all : sessions, tenant,
                                                 after.time, after.id, page.limit + 1, session}});
  co_return page_of<HostedApproval>(std::move(found[0]), page.limit, hosted_approval_in);
}

Task<HostedApproval> HostTables::approval(std::string tenant, std::string id) {
  static const std::string sql = select_approvals("id = ?1 AND (tenant = ?2) IS TRUE");
  const auto found = co_await store_->query({Statement{sql, std::move(id), std::move(tenant)}});
  if (found[0].empty()) throw_no_approval();
  co_return hosted_approval_in(found[0][0]);
}

Task<> HostTables::answer(std::string tenant, std::string id, Approval approval) {
  const Statement find{
      "SELECT stage, decided_by, session FROM approvals WHERE id = ?1 AND tenant = ?2 AND "
      "for_client = 0",
      id, tenant};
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
  throw HostError{Kind::conflict,
                  by.empty() ? "the approval was withdrawn, as its call has ended"
                             : "the approval was settled already, by " + by,
                  {},
                  "already_settled"};
}

Task<> HostTables::send_result(SessionKey session, std::string call_id, ToolResult result) {
  std::string images;
  if (!result.images.empty())
    images = co_await computing([&] { return encode_images(result.images); });
  // A model may give several calls one id.
  const auto results = co_await store_->execute(
      {session.id}, {Statement{R"(
        UPDATE approvals SET stage = 'decided', decided_by = 'client', allowed = ?4, remark = ?5,
          images = ?6
        WHERE id = (SELECT id FROM approvals WHERE session = ?1 AND (tenant = ?2 AND for_client = 1
          AND call_id = ?3 AND stage = 'pending' AND expires > clock()) IS TRUE ORDER BY place LIMIT 1)
        RETURNING 1)",
                               session.id, session.tenant, call_id, !result.is_error,
                               std::move(result.text), std::move(images)},
                     Statement{R"(
        SELECT CASE stage WHEN 'pending' THEN 'expiry' ELSE decided_by END AS decider FROM approvals
        WHERE session = ?1 AND (tenant = ?2 AND for_client = 1 AND call_id = ?3) IS TRUE
        ORDER BY expires DESC LIMIT 1)",
                               session.id, session.tenant, call_id},
                     queue_if_answered(session.id)});
  if (!results[0].empty()) co_return;
  if (results[1].empty()) {
    co_await find(session);
    throw HostError{Kind::not_found,
                    "no such call has waited for a result; see the session's pending_calls"};
  }
  const std::string& by = results[1][0].text("decider");
  const std::string_view ended = by == "expiry" ? "has expired" : "was cancelled";
  throw HostError{Kind::conflict,
                  fmt::format("the call {}", by == "client" ? "has its result already" : ended),
                  {},
                  "already_settled"};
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
        remark = CASE for_client
          WHEN 1 THEN 'No result came in time, so it is unknown whether the call did its work.'
          ELSE 'Nobody answered the request for approval in time.' END
      WHERE session = ?1 AND (stage = 'pending' AND expires <= clock()) IS TRUE)",
                            session);
    statements.push_back(queue_if_answered(session));
  }
  co_await store_->execute(std::move(scope), std::move(statements));
  co_return true;
}

}  // namespace tenter
