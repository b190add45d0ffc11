#include <utility>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "async/blocking.hpp"
#include "core/calls.hpp"
#include "records/record_codec.hpp"
#include "session/session.hpp"
#include "store/chain.hpp"
#include "tables/host_tables.hpp"
#include "tables/rows.hpp"
#include "text/digest.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

/// A run whose connection waits for an answer stays in memory and keeps its lease, so it is stored
/// as running.
constexpr std::string_view shown_status = R"(CASE WHEN h.status != 'running' THEN h.status
  WHEN EXISTS (SELECT 1 FROM approvals a WHERE a.session = h.id AND a.stage = 'pending')
  THEN 'waiting' ELSE h.status END)";

std::string select_hosted(std::string_view conditions, std::string_view from = "hosted h") {
  return fmt::format(R"(
    SELECT h.id AS id, h.created AS time, {} AS status,
      workspace, title, steps, updated, last_run, volume, h.usage AS used, h.digest AS request,
      (SELECT body FROM records r WHERE r.session = s.key AND r.sequence = 1) AS opened
    FROM {} JOIN sessions s ON s.id = h.id WHERE {})",
                     shown_status, from, conditions);
}

SessionStatus status_named(std::string_view name) {
  using enum SessionStatus;
  for (const SessionStatus status : {queued, running, waiting}) {
    if (to_string(status) == name) return status;
  }
  return idle;
}

Metadata metadata_in(const json::object& opened) {
  Metadata metadata;
  if (const json::object* stored = object_in(opened, "metadata")) {
    for (const auto& member : *stored)
      metadata.emplace(member.key(), string_in(*stored, member.key()));
  }
  return metadata;
}

HostedSession session_in(const Row& row, const std::string& tenant, std::string_view volume) {
  // A damaged record is for the session's next run to report.
  const json::object opened = parse_object(row.text("opened")).value_or(json::object{});
  return {.key = {tenant, row.text("id")},
          .status = status_named(row.text("status")),
          .workspace = row.text("workspace"),
          .title = row.text("title"),
          .steps = static_cast<int>(row.integer("steps")),
          .created = time_of(row.integer("time")),
          .last_run = result_in(row.text("last_run")),
          .is_within_reach = row.text("volume").empty() || row.text("volume") == volume,
          .metadata = metadata_in(opened),
          .usage = usage_in(parse_object(row.text("used")).value_or(json::object{})),
          .forked_from = std::string{string_in(opened, "forked_from")},
          .updated = time_of(std::max(row.integer("time"), row.integer("updated")))};
}

std::string label_of(const std::string& tenant, const Metadata::value_type& entry) {
  return sha256({json::serialize(json::array{tenant, entry.first, entry.second})});
}

std::string digest_of(const record::Opened& opened, const json::object& agent) {
  std::string labels;
  for (const auto& entry : opened.metadata) labels += label_of(opened.tenant, entry);
  return sha256({labels, json::serialize(agent)});
}

}  // namespace

Task<HostedSession> HostTables::create(record::Opened opened, json::object agent, std::string key) {
  std::string request = key.empty() ? "" : digest_of(opened, agent);
  std::vector<Record> records{{std::move(opened)}};
  if (!agent.empty()) records.push_back({record::Configured{std::move(agent)}});
  return insert(new_session_id(), std::move(records), std::move(key), std::move(request));
}

Task<HostedSession> HostTables::insert(std::string id, std::vector<Record> records, std::string key,
                                       std::string request) {
  const auto& opened = std::get<record::Opened>(records.front().body);
  const std::string& tenant = opened.tenant;
  const std::int64_t now = ticks_of(std::chrono::system_clock::now());
  SessionSummary summary;
  for (const Record& record : records) summarise(record, summary);
  HostedSession session{.key = {tenant, id},
                        .workspace = opened.workspace,
                        .title = summary.title,
                        .steps = summary.steps,
                        .created = time_of(now),
                        .metadata = opened.metadata,
                        .forked_from = opened.forked_from,
                        .updated = time_of(now)};
  Statements statements;
  for (const auto& entry : opened.metadata)
    statements.emplace_back("INSERT INTO labels VALUES (?1, ?2, ?3)", id, label_of(tenant, entry),
                            now);
  statements.emplace_back(
      "INSERT INTO hosted (id, tenant, created, volume, token, digest) "
      "VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
      id, tenant, now, volume_, key, request);

  std::exception_ptr failure;
  try {
    co_await store_->append_with(id, 0, records, std::move(statements));
    co_return session;
  } catch (const JournalError&) {
    failure = std::current_exception();
  }
  // The same request may have overtaken this one.
  if (auto earlier = co_await find_by_key(tenant, key, request)) co_return std::move(*earlier);
  std::rethrow_exception(failure);
}

Task<std::optional<HostedSession>> HostTables::created_with(const record::Opened& opened,
                                                            const json::object& agent,
                                                            std::string key) {
  std::string request = key.empty() ? "" : digest_of(opened, agent);
  return find_by_key(opened.tenant, std::move(key), std::move(request));
}

Task<std::optional<HostedSession>> HostTables::find_by_key(std::string tenant, std::string key,
                                                           std::string request) {
  static const std::string sql = select_hosted("tenant = ?1 AND token = ?2 AND token != ''");
  if (key.empty()) co_return std::nullopt;
  const auto found = co_await store_->query({Statement{sql, tenant, std::move(key)}});
  if (found[0].empty()) co_return std::nullopt;
  if (found[0][0].text("request") != request) throw_key_reused("session");
  co_return session_in(found[0][0], tenant, volume_);
}

Task<HostedSession> HostTables::find(SessionKey session) {
  static const std::string sql = select_hosted("h.id = ?2 AND (tenant = ?1) IS TRUE");
  const auto found =
      co_await store_->query({Statement{sql, session.tenant, session.id}, Statement{R"(
         SELECT call_id, tool, args, expires FROM approvals
         WHERE session = ?1 AND (stage = 'pending' AND for_client = 1 AND expires > clock()) IS TRUE
         ORDER BY place)",
                                                                                    session.id}});
  if (found[0].empty()) throw_no_session();
  HostedSession hosted = session_in(found[0][0], session.tenant, volume_);
  for (const Row& row : found[1]) {
    hosted.pending_calls.push_back({row.text("call_id"), row.text("tool"),
                                    arguments_of(row.text("args")),
                                    time_of(row.integer("expires"))});
  }
  co_return hosted;
}

Task<SessionAgent> HostTables::agent_of(SessionKey session) {
  const auto found = co_await store_->query({Statement{R"(
    SELECT (SELECT body FROM records
      WHERE session = (SELECT key FROM sessions WHERE id = ?1) AND sequence = 2
        AND body LIKE '{"type":"configured"%') AS configured
    FROM hosted WHERE id = ?1 AND (tenant = ?2) IS TRUE)",
                                                       session.id, session.tenant}});
  if (found[0].empty()) throw_no_session();
  const std::string& stored = found[0][0].text("configured");
  if (stored.empty()) co_return SessionAgent{};
  co_return co_await computing(
      [&] { return parse_session_agent(std::get<record::Configured>(decode(stored).body).agent); });
}

Task<Image> HostTables::image(SessionKey session, std::string digest) {
  constexpr std::size_t digest_size = 64;
  if (digest.size() != digest_size ||
      digest.find_first_not_of("0123456789abcdef") != std::string::npos)
    throw std::invalid_argument{"an image is named by its sha256, as its event gives that"};
  // The digest comes before the bytes, which need no searching.
  const auto found = co_await store_->query({Statement{R"(
    SELECT (SELECT body FROM records
      WHERE session = (SELECT key FROM sessions WHERE id = ?1)
        AND substr(body, 1, 300) LIKE '{"type":"image"%"sha256":"' || ?3 || '"%' LIMIT 1) AS image
    FROM hosted WHERE id = ?1 AND (tenant = ?2) IS TRUE)",
                                                       session.id, session.tenant, digest}});
  if (found[0].empty()) throw_no_session();
  const std::string& stored = found[0][0].text("image");
  if (stored.empty()) {
    throw HostError{HostError::Kind::not_found,
                    "the session has no such image; take a sha256 from its events"};
  }
  co_return co_await computing(
      [&] { return std::get<record::StoredImage>(decode(stored).body).image.value(); });
}

Task<Page<HostedSession>> HostTables::sessions(std::string tenant, PageQuery page,
                                               std::optional<SessionStatus> status,
                                               Metadata metadata) {
  static const std::string all = select_hosted(
      "tenant = ?1 AND (h.created, h.id) < (?2, ?3) ORDER BY h.created DESC, h.id DESC LIMIT ?4");
  // With `=`, the status would drop out of the order, and the tenant's whole index would do.
  static const auto stored_as = [](std::string_view stored) {
    return fmt::format(R"(
      h.status IN ({0} /*pg , {0} */) AND tenant = ?1 AND (h.created, h.id) < (?2, ?3)
        AND ({1} = ?5) IS TRUE
      ORDER BY h.status DESC, h.created DESC, h.id DESC LIMIT ?4)",
                       stored, shown_status);
  };
  static const std::string some = select_hosted(stored_as("?5"));
  static const std::string waiting =
      select_hosted(fmt::format(R"(
    h.id IN (SELECT id FROM (SELECT h.id FROM hosted h WHERE {}) paused
      UNION ALL SELECT id FROM (SELECT h.id FROM hosted h WHERE {}) connecting)
    ORDER BY h.created DESC, h.id DESC LIMIT ?4)",
                                stored_as("?5"), stored_as("'running'")));
  // One label leads the search, and `?7` has all `?8` of them.
  static const std::string labelled = select_hosted(fmt::format(R"(
    l.digest = ?6 AND (l.created, l.session) < (?2, ?3)
      AND (h.id = l.session) AND (tenant = ?1 AND ?5 IN ('', {})) IS TRUE
      AND (SELECT count(*) FROM labels o
        WHERE o.session = h.id AND ?7 LIKE '%' || o.digest || '%') = ?8
    ORDER BY l.created DESC, l.session DESC LIMIT ?4)",
                                                                shown_status),
                                                    "labels l CROSS JOIN hosted h");
  if (metadata.size() > SessionOptions::max_metadata_keys)
    throw std::invalid_argument{"no session has over 64 keys of metadata; filter by fewer"};
  const Cursor after{page, INT64_MAX};
  std::string label;
  std::string labels;
  for (const auto& entry : metadata) labels += (label = label_of(tenant, entry)) + ' ';
  const std::string& by_status = status == SessionStatus::waiting ? waiting : some;
  const std::string& unlabelled = status ? by_status : all;
  const std::string_view status_name = status ? to_string(*status) : "";
  auto found = co_await store_->query(
      {Statement{metadata.empty() ? unlabelled : labelled, tenant, after.time, after.id,
                 page.limit + 1, status_name, label, labels, metadata.size()}});
  co_return co_await computing([&, volume = volume_] {
    return page_of<HostedSession>(std::move(found[0]), page.limit,
                                  [&](const Row& row) { return session_in(row, tenant, volume); });
  });
}

Task<std::map<SessionStatus, std::int64_t>> HostTables::count_by_status() {
  using enum SessionStatus;
  std::map<SessionStatus, std::int64_t> counts{{idle, 0}, {queued, 0}, {running, 0}, {waiting, 0}};
  static const std::string sql = fmt::format(R"(
    SELECT status, count(*) AS count FROM hosted WHERE status != 'running' GROUP BY status
    UNION ALL SELECT {}, count(*) FROM hosted h WHERE h.status = 'running' GROUP BY 1)",
                                             shown_status);
  const auto found = co_await store_->query({Statement{sql}});
  for (const Row& row : found[0]) counts[status_named(row.text("status"))] += row.integer("count");
  co_return counts;
}

Task<std::vector<DailyUsage>> HostTables::usage(std::string tenant, std::chrono::sys_days first,
                                                std::chrono::sys_days last) {
  const auto found = co_await store_->query({Statement{
      R"(
    SELECT day, model, sum(input) AS input, sum(output) AS output, sum(cached) AS cached,
      sum(cache_write) AS cache_write, sum(cost) AS cost, sum(priced) AS priced
    FROM usage WHERE tenant = ?1 AND day >= ?2 AND day <= ?3 GROUP BY day, model ORDER BY day, model)",
      std::move(tenant), first.time_since_epoch().count(), last.time_since_epoch().count()}});
  std::vector<DailyUsage> days;
  for (const Row& row : found[0]) {
    Usage usage{row.integer("input"), row.integer("output"), row.integer("cached"),
                row.integer("cache_write")};
    if (row.integer("priced") > 0) usage.cost = row.integer("cost");
    days.push_back(
        {std::chrono::sys_days{std::chrono::days{row.integer("day")}}, row.text("model"), usage});
  }
  co_return days;
}

}  // namespace tenter
