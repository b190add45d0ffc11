#include "tables/documents.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "async/blocking.hpp"
#include "store/sql_store.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_bytes_parsed_on_loop = 65'536;

constexpr std::string_view is_latest = R"(NOT EXISTS (SELECT 1 FROM documents later
  WHERE later.tenant = ?1 AND later.kind = ?2 AND later.id = documents.id
    AND later.version > documents.version))";

std::string select(std::string_view conditions) {
  return fmt::format(
      "SELECT id, version, session, created, body FROM documents "
      "WHERE tenant = ?1 AND kind = ?2 AND {}",
      conditions);
}

std::string select_page(std::string_view comparison, std::string_view order) {
  return select(
      fmt::format("(created, id) {0} (?3, ?4) AND {1} ORDER BY created {2}, id {2} LIMIT ?5",
                  comparison, is_latest, order));
}

Task<std::vector<Document>> read(std::shared_ptr<SqlStore> store, Statement statement) {
  const auto found = co_await store->query({std::move(statement)});
  const auto parse = [&] {
    std::vector<Document> documents;
    for (const Row& row : found[0]) {
      documents.push_back({row.text("id"), row.integer("version"), row.text("session"),
                           row.integer("created"), parse_object(row.text("body")).value(),
                           row.text("body")});
    }
    return documents;
  };
  std::size_t bytes = 0;
  for (const Row& row : found[0]) bytes += row.text("body").size();
  if (bytes <= max_bytes_parsed_on_loop) co_return parse();
  co_return co_await computing(parse);
}

/// A session's documents must not outlive it, and the others are counted for their tenant.
Scope scope_of(const Document& document, const std::string& tenant) {
  if (!document.session.empty()) return {document.session};
  Scope scope;
  scope.tenants.push_back(tenant);
  return scope;
}

}  // namespace

Documents::Documents(const Journal& journal, std::string tenant, std::string_view kind)
    : store_{std::dynamic_pointer_cast<SqlStore>(JournalStore::of(journal))},
      tenant_{std::move(tenant)},
      kind_{kind} {}

Task<std::optional<Document>> Documents::find(std::string id, std::int64_t version) const {
  static const std::string sql =
      select("id = ?3 AND version BETWEEN ?4 AND ?5 ORDER BY version DESC LIMIT 1");
  const std::int64_t highest = version > 0 ? version : INT64_MAX;
  auto found = co_await read(store_, Statement{sql, tenant_, kind_, id, version, highest});
  if (found.empty()) co_return std::nullopt;
  co_return std::move(found.front());
}

Task<std::vector<Document>> Documents::list(DocumentCursor after, std::size_t limit) const {
  static const std::string rising = select_page(">", "ASC");
  static const std::string falling = select_page("<", "DESC");
  return read(store_, Statement{after.is_ascending ? rising : falling, tenant_, kind_,
                                after.created, std::move(after.id), limit});
}

Task<std::vector<Document>> Documents::versions(std::string id, std::int64_t below,
                                                std::size_t limit) const {
  static const std::string sql = select("id = ?3 AND version < ?4 ORDER BY version DESC LIMIT ?5");
  return read(store_, Statement{sql, tenant_, kind_, std::move(id), below, limit});
}

Task<bool> Documents::add(Document document) const {
  constexpr std::string_view is_full = R"(CASE WHEN ?3 = '' THEN
    (SELECT count(*) FROM documents WHERE tenant = ?1 AND kind = ?2) ELSE 0 END >= ?4)";
  static const std::string ask = fmt::format("SELECT 1 WHERE {}", is_full);
  static const std::string insert = fmt::format(R"(
    INSERT INTO documents (tenant, kind, session, id, version, created, body)
    SELECT ?1, ?2, ?3, ?5, ?6, ?7, ?8
    WHERE NOT ({}) AND (?3 = '' OR EXISTS (SELECT 1 FROM hosted WHERE id = ?3))
      AND (?6 = 1 OR EXISTS (SELECT 1 FROM documents
        WHERE tenant = ?1 AND kind = ?2 AND id = ?5 AND version = ?6 - 1 AND body = ?9))
    ON CONFLICT DO NOTHING RETURNING 1)",
                                                is_full);
  Statements statements{
      Statement{ask, tenant_, kind_, document.session, max_count},
      Statement{insert, tenant_, kind_, document.session, max_count, document.id, document.version,
                document.created, text_of(document), document.stored}};
  const auto results = co_await store_->execute(scope_of(document, tenant_), std::move(statements));
  if (!results[0].empty()) {
    throw std::invalid_argument{fmt::format(
        "the tenant has {} {}s, which is the limit; delete some first", max_count, kind_)};
  }
  co_return !results[1].empty();
}

Task<bool> Documents::replace(Document document) const {
  static const std::string sql = fmt::format(R"(
    UPDATE documents SET body = ?5
    WHERE tenant = ?1 AND kind = ?2 AND id = ?3 AND version = ?4 AND body = ?6 AND {} RETURNING 1)",
                                             is_latest);
  Statements statements{Statement{sql, tenant_, kind_, document.id, document.version,
                                  text_of(document), document.stored}};
  const auto results = co_await store_->execute(scope_of(document, tenant_), std::move(statements));
  co_return !results[0].empty();
}

Task<bool> Documents::remove(std::string id) const {
  Statements statements{
      Statement{"DELETE FROM documents WHERE tenant = ?1 AND kind = ?2 AND id = ?3 RETURNING 1",
                tenant_, kind_, id}};
  const Scope scope = scope_of({}, tenant_);
  const auto results = co_await store_->execute(scope, std::move(statements));
  co_return !results[0].empty();
}

std::string Documents::text_of(const Document& document) const {
  std::string text = json::serialize(document.body);
  if (text.size() > max_bytes)
    throw std::invalid_argument{fmt::format("the {} is over 1 MiB as JSON; shorten it", kind_)};
  if (!parse_object(text))
    throw std::invalid_argument{fmt::format("the {} is nested too deeply; flatten it", kind_)};
  return text;
}

}  // namespace tenter
