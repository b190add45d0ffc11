#include "audit/session_pager.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "async/blocking.hpp"
#include "records/record_codec.hpp"
#include "store/chain.hpp"
#include "store/sql_store.hpp"

namespace tenter {
namespace {

constexpr std::size_t sessions_in_page = 256;

}  // namespace

std::string tenant_of(const record::Opened* opened, std::string hosted_tenant) {
  if (opened && opened->forked_from.empty()) return opened->tenant;
  return hosted_tenant;
}

std::string tenant_of(const StoredSession& stored, std::string hosted_tenant) {
  return tenant_of(stored.records.empty() ? nullptr : stored.records[0].as<record::Opened>(),
                   std::move(hosted_tenant));
}

std::string tenant_of(const Row& session) {
  try {
    const Record first = decode(session.text("first_record"));
    return tenant_of(first.as<record::Opened>(), session.text("hosted_tenant"));
  } catch (const std::exception&) {
    return session.text("hosted_tenant");
  }
}

std::string may_belong_to(std::string_view parameter) {
  return fmt::format(
      "coalesce((SELECT tenant FROM hosted WHERE hosted.id = sessions.id), {0}) = {0}", parameter);
}

Task<StoredSession> read_among_others(JournalStore& store, std::string session) {
  try {
    co_return co_await store.read(std::move(session));
  } catch (const UnknownRecord& error) {
    co_return StoredSession{.damage = error.what()};
  }
}

std::string SessionPager::select_page() const {
  std::string_view position = "key > ?1 ORDER BY key";
  if (order_ == Order::newest_first) position = "key < ?1 ORDER BY key DESC";
  if (order_ == Order::by_workspace)
    position = "workspace >= ?6 AND (workspace > ?6 OR key > ?1) IS TRUE ORDER BY workspace, key";
  return fmt::format(R"(
    SELECT key, id, workspace, length, {} FROM sessions
    WHERE (status != 'deleted' AND (updated >= ?2 OR status = 'running')
      AND (?3 = '' OR workspace = ?3) AND (?4 = 0 OR {})) IS TRUE AND {} LIMIT {})",
                     query_.tenant ? tenant_columns : "0", may_belong_to("?5"), position,
                     sessions_in_page);
}

Task<std::vector<SessionPager::Entry>> SessionPager::next() {
  auto* database = dynamic_cast<SqlStore*>(store_.get());
  if (!database) co_return co_await all_in_memory();
  const std::string sql = select_page();
  Statement page{sql,
                 key_,
                 ticks_of(query_.since.value_or(WallTime{})),
                 query_.workspace.native(),
                 query_.tenant.has_value(),
                 query_.tenant.value_or("")};
  if (order_ == Order::by_workspace) page.values.emplace_back(workspace_);
  // It may pass over many rows, for which no commit should wait.
  const std::vector<Rows> found = co_await database->scan({std::move(page)});
  has_more_ = found[0].size() == sessions_in_page;
  std::vector<Entry> entries;
  co_await computing([&] {
    for (const Row& row : found[0]) {
      key_ = row.integer("key");
      workspace_ = row.text("workspace");
      if (!query_.tenant || *query_.tenant == tenant_of(row))
        entries.push_back({row.text("id"), workspace_, row.integer("length")});
    }
  });
  co_return entries;
}

Task<std::vector<SessionPager::Entry>> SessionPager::all_in_memory() {
  has_more_ = false;
  const SessionQuery all{.workspace = query_.workspace, .limit = SIZE_MAX};
  std::vector<SessionSummary> sessions = co_await store_->list(all);
  std::ranges::sort(sessions, {}, [this](const SessionSummary& session) {
    return std::pair{order_ == Order::by_workspace ? session.workspace : "", session.created};
  });
  if (order_ == Order::newest_first) std::ranges::reverse(sessions);
  std::vector<Entry> entries;
  for (SessionSummary& session : sessions) {
    if (session.status != running_status && session.updated < query_.since) continue;
    if (query_.tenant) {
      const StoredSession stored = co_await store_->read(session.session_id);
      if (*query_.tenant != tenant_of(stored, "")) continue;
    }
    entries.push_back({std::move(session.session_id), std::move(session.workspace)});
  }
  co_return entries;
}

}  // namespace tenter
