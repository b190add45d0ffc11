#include "audit/workspace_order.hpp"

#include "store/chain.hpp"
#include "store/sql_store.hpp"

namespace tenter {

Task<std::vector<SessionsByWorkspace::Entry>> SessionsByWorkspace::next() {
  std::vector<Entry> entries;
  auto* database = dynamic_cast<SqlStore*>(JournalStore::of(journal_).get());
  if (!database) co_return entries;
  const Statement page{R"(
    SELECT key, id, workspace FROM sessions
    WHERE workspace >= ?1 AND ((workspace = ?1 AND key > ?2 OR workspace > ?1 AND ?3 = 0) AND
      (updated >= ?4 OR status = 'running') AND status != 'deleted') IS TRUE
    ORDER BY workspace, key LIMIT 1024)",
                       workspace_, key_, is_for_one_ ? 1 : 0, ticks_of(since_)};
  const std::vector<Rows> found = co_await database->query({page});
  for (const Row& row : found.front()) {
    key_ = row.integer("key");
    workspace_ = row.text("workspace");
    entries.push_back({row.text("id"), workspace_});
  }
  co_return entries;
}

}  // namespace tenter
