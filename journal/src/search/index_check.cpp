#include "search/index_check.hpp"

#include <algorithm>
#include <utility>

#include "async/blocking.hpp"
#include "audit/session_pager.hpp"
#include "search/chunk_builder.hpp"
#include "search/indexer.hpp"

namespace tenter {
namespace {

/// SQLite lets a column hold a value of another type, which reads alike but compares otherwise.
/// Such a value is found here by the arithmetic, which changes its type.
Statements select_index(const std::string& session) {
  return {Statement{R"(
    SELECT key, workspace, length, CASE WHEN indexed = indexed + 0 THEN indexed ELSE -1 END AS indexed,
      (SELECT CASE WHEN suspect = 1 THEN 'suspect' ELSE 'behind' END FROM index_backlog
       WHERE session = key AND key > 0) AS backlog,
      (SELECT body FROM index_states WHERE session = key) AS state,
      (SELECT tenant FROM hosted WHERE hosted.id = sessions.id) AS hosted_tenant
    FROM sessions WHERE id = ?1)",
                    session},
          Statement{R"(
    SELECT child, number, tenant, workspace, oldest, newest, b0, b1, b2, b3, b4, b5, b6, b7,
      CASE WHEN child = child + 0 AND number = number + 0 AND tenant = tenant || ''
        AND workspace = workspace + 0 AND oldest = oldest + 0 AND newest = newest + 0
      THEN body END AS body
    FROM index_chunks WHERE session = (SELECT key FROM sessions WHERE id = ?1))",
                    session}};
}

/// One session's stored index, with its records.
class IndexedSession {
 public:
  /// Nothing if it is deleted. The records are read last, so they have all that the index has.
  static Task<std::optional<IndexedSession>> read(SqlStore& store, std::string id) {
    std::vector<Rows> index = co_await store.scan(select_index(id));
    if (index[0].empty()) co_return std::nullopt;
    StoredSession stored = co_await read_among_others(store, id);
    if (stored.damage.empty() &&
        (stored.records.empty() || stored.records[0].as<record::Deleted>()))
      co_return std::nullopt;
    co_return IndexedSession{std::move(index[0][0]), std::move(index[1]), std::move(stored)};
  }

  [[nodiscard]] std::int64_t key() const { return row_.integer("key"); }
  [[nodiscard]] const std::string& damage() const { return stored_.damage; }
  [[nodiscard]] bool is_suspect() const { return row_.text("backlog") == "suspect"; }
  [[nodiscard]] bool is_in_backlog() const { return !row_.text("backlog").empty(); }

  /// Whether the index has what the records say, as far as it claims to go; and will get the rest.
  [[nodiscard]] bool matches() const {
    const std::int64_t indexed = row_.integer("indexed");
    if (indexed < 0 || indexed > std::ssize(stored_.records)) return false;
    if (indexed < row_.integer("length") && !is_in_backlog()) return false;
    const ChunkBuilder expected = build(indexed);
    if (row_.text("state") != (indexed == 0 ? "" : expected.state())) return false;
    // The indexer corrects the workspace when it comes to such a record.
    const bool will_move = std::ranges::any_of(
        std::span{stored_.records}.subspan(static_cast<std::size_t>(indexed)),
        [](const Record& record) { return record.as<record::Moved>() != nullptr; });
    const auto workspace = static_cast<std::int64_t>(stable_hash(row_.text("workspace")));
    return chunks_.size() == expected.chunks.size() &&
           std::ranges::all_of(chunks_, [&](const Row& chunk) {
             return (will_move || chunk.integer("workspace") == workspace) && has(expected, chunk);
           });
  }

  /// One transaction, so that no search finds the index half made. The last statement gives a row,
  /// unless an indexer has come further meanwhile and nothing was done.
  [[nodiscard]] Statements replacement() const {
    // No session stays at this position, so it tells the later statements that the first was done.
    constexpr std::int64_t replacing = -1;
    static const std::string clear_chunks =
        if_unchanged("DELETE FROM index_chunks WHERE session = ?1 AND {}");
    static const std::string clear_mark = if_unchanged(R"(
      INSERT INTO index_backlog SELECT ?1, 0 WHERE {} ON CONFLICT (session) DO UPDATE SET suspect = 0)");
    const std::int64_t length = stored_.length;
    Statements writes{Statement{R"(
      UPDATE sessions SET indexed = ?2
      WHERE key = ?1 AND (status != 'deleted' AND (indexed <= ?3 OR indexed > length)) IS TRUE)",
                                key(), replacing, length},
                      Statement{clear_chunks, key(), replacing},
                      Statement{clear_mark, key(), replacing}};
    SessionSummary summary;
    for (const Record& record : stored_.records) summarise(record, summary);
    add_index_writes({key(), replacing, length}, build(length), summary.workspace, writes);
    writes.push_back(leave_backlog_if_done(key()));
    writes.emplace_back("SELECT 1 FROM sessions WHERE key = ?1 AND (indexed = ?2) IS TRUE", key(),
                        length);
    return writes;
  }

 private:
  IndexedSession(Row row, Rows chunks, StoredSession stored)
      : row_{std::move(row)}, chunks_{std::move(chunks)}, stored_{std::move(stored)} {}

  [[nodiscard]] ChunkBuilder build(std::int64_t length) const {
    ChunkBuilder builder;
    builder.tenant = tenant_of(stored_, row_.text("hosted_tenant"));
    for (std::int64_t sequence = 1; sequence <= length; ++sequence)
      builder.add(sequence, stored_.records.at(static_cast<std::size_t>(sequence - 1)));
    for (auto& [id, chunk] : builder.chunks) chunk.merge({});
    std::erase_if(builder.chunks, [](const auto& entry) { return entry.second.steps().empty(); });
    return builder;
  }

  static bool has(const ChunkBuilder& expected, const Row& row) {
    const std::int64_t child = row.integer("child");
    const std::int64_t number = row.integer("number");
    if (!std::in_range<int>(child) || !std::in_range<int>(number)) return false;
    const auto wanted = expected.chunks.find({static_cast<int>(child), static_cast<int>(number)});
    const std::optional<IndexChunk> chunk = IndexChunk::decode(row.text("body"));
    if (wanted == expected.chunks.end() || !chunk || *chunk != wanted->second) return false;
    for (int i = 0; const std::uint64_t word : chunk->bloom_filter()) {
      if (row.text("b" + std::to_string(i++)) != std::to_string(static_cast<std::int64_t>(word)))
        return false;
    }
    return row.text("tenant") == expected.tenant &&
           chunk->times() == std::pair{row.integer("oldest"), row.integer("newest")};
  }

  Row row_;
  Rows chunks_;
  StoredSession stored_;
};

Task<> reindex_session(SqlStore& store, const std::string& id, ReindexReport& report) {
  constexpr int max_attempts = 16;
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    const bool is_first = attempt == 0;
    const std::optional<IndexedSession> session = co_await IndexedSession::read(store, id);
    if (!session) co_return;
    report.sessions += is_first ? 1 : 0;
    Statements writes;
    if (!session->damage().empty()) {
      report.damaged[id] = session->damage();
      writes.emplace_back(
          "INSERT INTO index_backlog VALUES (?1, 1) ON CONFLICT (session) DO UPDATE SET suspect = "
          "1 "
          "RETURNING 1",
          session->key());
    } else {
      co_await computing([&] {
        const bool matches = session->matches();
        report.corrected += is_first && !matches ? 1 : 0;
        if (!matches || session->is_in_backlog()) writes = session->replacement();
      });
    }
    if (writes.empty()) co_return;
    const std::vector<Rows> results = co_await store.execute(id, std::move(writes));
    if (!results.back().empty()) co_return;
  }
  report.damaged[id] = "its index kept changing while it was being replaced";
}

}  // namespace

Task<std::string> index_damage(SqlStore& store, std::string session) {
  if (!co_await has_index(store)) co_return "";
  const auto indexed = co_await IndexedSession::read(store, std::move(session));
  // A search reads a suspect session whole.
  if (!indexed || !indexed->damage().empty() || indexed->is_suspect()) co_return "";
  if (co_await computing([&] { return indexed->matches(); })) co_return "";
  co_return "its index does not match its records, so a search can miss its calls; run tenter "
            "audit --reindex";
}

Task<ReindexReport> reindex(Journal journal) {
  auto* store = dynamic_cast<SqlStore*>(JournalStore::of(journal).get());
  if (!store) co_return ReindexReport{};  // A journal in memory needs no index.
  if (!co_await has_index(*store)) {
    throw JournalError{JournalError::Kind::unusable,
                       "the journal has an older format, with no index; start a server of this "
                       "version on it, which migrates it"};
  }
  ReindexReport report;
  for (SessionPager pager{journal, {}}; pager.has_more();) {
    const std::vector<SessionPager::Entry> page = co_await pager.next();
    for (const SessionPager::Entry& entry : page)
      co_await reindex_session(*store, entry.session_id, report);
  }
  co_return report;
}

}  // namespace tenter
