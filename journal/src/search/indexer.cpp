#include "search/indexer.hpp"

#include <algorithm>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <fmt/format.h>

#include "async/blocking.hpp"
#include "audit/session_pager.hpp"
#include "records/record_codec.hpp"
#include "search/chunk_builder.hpp"
#include "store/chain.hpp"

namespace tenter {
namespace {

constexpr std::int64_t records_in_batch = 1024;
/// Their commits wait while a batch is written.
constexpr std::size_t sessions_in_batch = 64;
/// About a chunk's worth. With fewer, a running session's last chunk would be rewritten often.
constexpr std::int64_t records_when_due = 48;

/// Gives the next few by `key`.
Statement select_backlog(const BacklogQuery& query) {
  static const std::string sql = fmt::format(R"(
    SELECT key, indexed, length FROM index_backlog b
      CROSS JOIN /*pg LATERAL (SELECT * FROM */ sessions /*pg WHERE key = b.session OFFSET 0) sessions */
    WHERE b.session > ?1 AND key = b.session AND ((suspect != 1 OR status = 'deleted')
      AND (status != 'running' OR length - indexed >= ?2) AND (?3 = '' OR workspace = ?3)
      AND (?4 = 0 OR {})) IS TRUE
    ORDER BY b.session LIMIT {})",
                                             may_belong_to("?5"), sessions_in_batch);
  return Statement{sql,
                   query.after,
                   query.only_due ? records_when_due : INT64_MIN,
                   query.workspace,
                   query.tenant.has_value(),
                   query.tenant.value_or("")};
}

/// Takes the index of one session past some of its records.
class SessionUpdate {
 public:
  SessionUpdate(std::int64_t key, RecordRange range) : key_{key}, range_{range} {}

  void add_reads(Statements& reads) const {
    reads.emplace_back(R"(
      SELECT id, workspace, status, length, head, indexed,
        (SELECT body FROM index_states WHERE session = key) AS state,
        (SELECT tenant FROM hosted WHERE hosted.id = sessions.id) AS hosted_tenant
      FROM sessions WHERE key = ?1)",
                       key_);
    reads.push_back(select_records(key_, range_));
  }

  /// Takes what `add_reads` asked for, and asks for the chunks that have to be extended.
  void build(const Rows& session, const Rows& rows, Statements& reads) {
    if (session.empty()) return;
    const Row& row = session.front();
    length_ = row.integer("length");
    workspace_ = row.text("workspace");
    if (row.text("status") == deleted_status) return;
    if (row.integer("indexed") != range_.first - 1 || row.integer("indexed") == length_) {
      is_overtaken_ = true;
      return;
    }
    const auto records = verified_records(row.text("id"), range_, rows);
    if (!records || (range_.last == length_ && rows.back().text("digest") != row.text("head")))
      return;
    builder_ = ChunkBuilder::from_state(row.text("state"));
    if (!builder_) return;
    for (std::int64_t sequence = range_.first; const Record& record : *records) {
      if (const auto* opened = record.as<record::Opened>())
        builder_->tenant = tenant_of(opened, row.text("hosted_tenant"));
      has_moved_ |= record.as<record::Moved>() != nullptr;
      builder_->add(sequence++, record);
    }
    for (const auto& [id, chunk] : builder_->chunks) {
      if (!builder_->may_be_stored(id)) continue;
      reads.emplace_back(
          "SELECT body FROM index_chunks WHERE session = ?1 AND child = ?2 AND number = ?3", key_,
          id.child, id.number);
    }
  }

  /// Takes what `build` asked for. The last statement gives the session's `indexed`, unless
  /// nothing more can be done for it.
  void add_writes(std::vector<Rows>::const_iterator& stored, Statements& writes) {
    if (builder_ && merge_chunks(stored)) {
      add_index(writes);
    } else if (!is_overtaken_) {
      writes.emplace_back("UPDATE index_backlog SET suspect = 1 WHERE session = ?1", key_);
      // All that is left of a deleted session is its last record.
      writes.emplace_back(R"(
        DELETE FROM index_backlog WHERE session = ?1
          AND EXISTS (SELECT 1 FROM sessions WHERE key = ?1 AND status = 'deleted')
          AND NOT EXISTS (SELECT 1 FROM records WHERE session = ?1 AND sequence < ?2))",
                          key_, length_);
    }
    writes.push_back(leave_backlog_if_done(key_));
    writes.emplace_back(R"(
      SELECT indexed FROM sessions WHERE key = ?1 AND status != 'deleted'
        AND NOT EXISTS (SELECT 1 FROM index_backlog WHERE session = ?1 AND suspect = 1))",
                        key_);
    last_write_ = writes.size() - 1;
  }

  /// From the results of all writes.
  [[nodiscard]] std::int64_t indexed(const std::vector<Rows>& results) const {
    const Rows& rows = results.at(last_write_);
    return rows.empty() ? INT64_MAX : rows.front().integer("indexed");
  }

 private:
  /// Returns false if a stored chunk is damaged.
  bool merge_chunks(std::vector<Rows>::const_iterator& stored) {
    bool are_sound = true;
    for (auto& [id, chunk] : builder_->chunks) {
      std::optional<IndexChunk> earlier = IndexChunk{};
      if (builder_->may_be_stored(id)) {
        for (const Row& row : *stored++) earlier = IndexChunk::decode(row.text("body"));
      }
      if (earlier) chunk.merge(*earlier);
      are_sound &= earlier.has_value();
    }
    return are_sound;
  }

  void add_index(Statements& writes) const {
    static const std::string set_workspace =
        if_unchanged("UPDATE index_chunks SET workspace = ?3 WHERE session = ?1 AND {}");
    const std::int64_t before = range_.first - 1;
    if (has_moved_) writes.emplace_back(set_workspace, key_, before, stable_hash(workspace_));
    add_index_writes({key_, before, range_.last}, *builder_, workspace_, writes);
  }

  std::int64_t key_;
  RecordRange range_;
  std::int64_t length_ = 0;
  std::string workspace_;
  bool has_moved_ = false;
  /// If neither is set, the session is damaged or deleted.
  std::optional<ChunkBuilder> builder_;
  bool is_overtaken_ = false;
  std::size_t last_write_ = 0;
};

}  // namespace

Statement select_records(std::int64_t key, RecordRange range) {
  // The record before the first gives only its digest.
  return Statement{R"(
    SELECT sequence, CASE WHEN sequence < ?2 THEN '' ELSE body END AS body, digest FROM records
    WHERE session = ?1 AND sequence BETWEEN ?2 - 1 AND ?3 ORDER BY sequence)",
                   key, range.first, range.last};
}

std::optional<std::vector<Record>> verified_records(std::string_view session, RecordRange range,
                                                    const Rows& rows) {
  const std::int64_t first_row = std::max<std::int64_t>(range.first - 1, 1);
  if (rows.empty() || std::ssize(rows) != range.last - first_row + 1) return std::nullopt;
  std::vector<Record> records;
  records.reserve(rows.size());
  std::string_view previous;
  for (std::int64_t sequence = first_row; const Row& row : rows) {
    if (sequence >= range.first) {
      const std::string& body = row.text("body");
      if (record_digest(previous, session, sequence, body) != row.text("digest"))
        return std::nullopt;
      try {
        records.push_back(decode(body));
      } catch (const std::exception&) {
        return std::nullopt;
      }
    }
    previous = row.text("digest");
    ++sequence;
  }
  return records;
}

Task<bool> has_index(SqlStore& store) {
  if (!store.is_shared()) co_return true;
  const std::vector<Rows> found =
      co_await store.scan({Statement{"SELECT max(version) AS version FROM format"}});
  co_return found[0].at(0).integer("version") > 1;
}

std::string if_unchanged(std::string_view sql) {
  return fmt::format(fmt::runtime(sql),
                     "EXISTS (SELECT 1 FROM sessions WHERE key = ?1 AND "
                     "(indexed = ?2 AND status != 'deleted') IS TRUE)");
}

void add_index_writes(IndexAdvance advance, const ChunkBuilder& builder, std::string_view workspace,
                      Statements& writes) {
  static const std::string set_chunk = if_unchanged(R"(
    INSERT INTO index_chunks
    SELECT ?1, ?3, ?4, ?5, ?6, ?7, ?8, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?9 WHERE {}
    ON CONFLICT (session, child, number) DO UPDATE SET oldest = ?7, newest = ?8, body = ?9,
      b0 = ?10, b1 = ?11, b2 = ?12, b3 = ?13, b4 = ?14, b5 = ?15, b6 = ?16, b7 = ?17)");
  static const std::string set_state = if_unchanged(R"(
    INSERT INTO index_states SELECT ?1, ?3 WHERE {}
    ON CONFLICT (session) DO UPDATE SET body = excluded.body)");
  const auto [key, from, to] = advance;
  for (const auto& [id, chunk] : builder.chunks) {
    if (chunk.steps().empty()) continue;
    const auto [oldest, newest] = chunk.times();
    Statement& write =
        writes.emplace_back(set_chunk, key, from, id.child, id.number, builder.tenant,
                            stable_hash(workspace), oldest, newest, chunk.encode());
    for (const std::uint64_t word : chunk.bloom_filter())
      write.values.emplace_back(static_cast<std::int64_t>(word));
  }
  writes.emplace_back(set_state, key, from, builder.state());
  writes.emplace_back("UPDATE sessions SET indexed = ?3 WHERE key = ?1 AND indexed = ?2", key, from,
                      to);
}

Statement leave_backlog_if_done(std::int64_t key) {
  return Statement{R"(
    DELETE FROM index_backlog WHERE session = ?1 AND suspect = 0
      AND EXISTS (SELECT 1 FROM sessions WHERE key = ?1 AND indexed = length))",
                   key};
}

Task<> Indexer::list_more() {
  const std::vector<Rows> found = co_await store_.query({select_backlog(query_)});
  for (const Row& row : found[0]) {
    query_.after = row.integer("key");
    pending_.push_back({query_.after, row.integer("indexed"), row.integer("length")});
  }
  has_listed_all_ = found[0].size() < sessions_in_batch;
}

Task<bool> Indexer::index_some() {
  if (pending_.empty() && !has_listed_all_) co_await list_more();
  if (pending_.empty()) co_return false;

  std::vector<SessionUpdate> updates;
  Statements reads;
  for (std::int64_t room = records_in_batch; const auto& [key, indexed, length] : pending_) {
    const std::int64_t count = std::clamp<std::int64_t>(length - indexed, 1, records_in_batch);
    room -= count;
    if (room < 0) break;
    updates.emplace_back(key, RecordRange{indexed + 1, indexed + count}).add_reads(reads);
  }
  const std::vector<Rows> found = co_await store_.query(std::exchange(reads, {}));
  Scope scope;
  co_await computing([&] {
    for (std::size_t i = 0; i < updates.size(); ++i) {
      updates[i].build(found[2 * i], found[2 * i + 1], reads);
      for (const Row& row : found[2 * i]) scope.sessions.push_back(row.text("id"));
    }
  });
  std::vector<Rows> chunks;
  if (!reads.empty()) chunks = co_await store_.query(std::move(reads));
  Statements writes;
  co_await computing([&] {
    auto stored = chunks.cbegin();
    for (SessionUpdate& update : updates) update.add_writes(stored, writes);
  });
  const std::vector<Rows> results = co_await store_.execute(std::move(scope), std::move(writes));

  for (std::size_t i = 0; i < updates.size(); ++i)
    pending_[i].indexed = updates[i].indexed(results);
  const auto taken = pending_.begin() + std::ssize(updates);
  pending_.erase(std::remove_if(pending_.begin(), taken,
                                [](const Pending& one) { return one.indexed >= one.length; }),
                 taken);
  co_return !pending_.empty() || !has_listed_all_;
}

BackgroundIndexer::~BackgroundIndexer() {
  is_closing_ = true;
  if (thread_.joinable()) thread_.join();
}

void BackgroundIndexer::start() {
  const std::scoped_lock lock{mutex_};
  until_next_ = period;
  if (std::exchange(is_wanted_, true) || is_running_) return;
  if (thread_.joinable()) thread_.join();
  try {
    thread_ = std::thread{[this] { run(); }};
    is_running_ = true;
  } catch (const std::system_error&) {
    is_wanted_ = false;  // The caller's commit has been made, and must not seem to have failed.
  }
}

void BackgroundIndexer::run() {
  std::unique_lock lock{mutex_};
  while (std::exchange(is_wanted_, false)) {
    lock.unlock();
    try {
      asio::io_context loop{1};
      asio::co_spawn(loop, pass(), asio::detached);
      loop.run();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a later pass makes up for it
    }
    lock.lock();
  }
  is_running_ = false;
}

Task<> BackgroundIndexer::pass() {
  Indexer indexer{store_, {.only_due = true}};
  while (co_await indexer.index_some()) {
    if (is_closing_) co_return;
  }
  // A pass looks at each running session, so with many of those, passes are rarer.
  const std::vector<Rows> left =
      co_await store_.query({Statement{"SELECT count(*) AS sessions FROM index_backlog"}});
  until_next_ += 4 * left[0].at(0).integer("sessions");
}

}  // namespace tenter
