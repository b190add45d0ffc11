#include <algorithm>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "async/blocking.hpp"
#include "audit/session_pager.hpp"
#include "search/chunk_builder.hpp"
#include "search/found_calls.hpp"
#include "search/indexer.hpp"
#include "store/chain.hpp"

namespace tenter {
namespace {

// The work for one page.
constexpr int max_index_batches = 32;
constexpr std::size_t max_chunks = 8192;
constexpr std::size_t max_steps_read = 4096;
constexpr std::size_t max_sessions_read_whole = 256;
constexpr std::int64_t max_records_read_whole = 32'768;
constexpr std::size_t usual_records_in_step = 3;

// The work between two turns of other searches.
constexpr std::size_t chunks_at_first = 512;
constexpr std::size_t chunks_at_a_time = 32;
constexpr std::size_t min_steps_at_a_time = 32;
constexpr std::size_t max_steps_at_a_time = 128;

/// The newest chunks that pass one of so many Bloom filters, each with its session's row.
/// Those that have none are given too, since they count towards the limit.
std::string select_chunks(std::size_t filters) {
  std::vector<std::string> alternatives;
  for (std::size_t parameter = 10; alternatives.size() < filters;) {
    std::vector<std::string> words;
    while (words.size() < BloomFilter{}.size())
      words.push_back(fmt::format("(b{0} & ?{1}) = ?{1}", words.size(), parameter++));
    alternatives.push_back(fmt::to_string(fmt::join(words, " AND ")));
  }
  return fmt::format(R"(
    SELECT {}, indexed, c.child, c.number, c.newest, c.tenant, (
      SELECT body FROM index_chunks b
      WHERE b.session = c.session AND b.child = c.child AND b.number = c.number) AS body
    FROM (
      SELECT session, child, number, newest, tenant FROM index_chunks
      WHERE newest >= ?1 AND ({}) AND oldest <= ?2 AND (?3 = 0 OR tenant = ?4)
        AND (?5 = 0 OR workspace = ?6) AND (session BETWEEN ?8 AND ?9) IS TRUE
      ORDER BY newest DESC LIMIT ?7) c
    LEFT JOIN /*pg LATERAL (SELECT * FROM */ sessions /*pg WHERE key = c.session OFFSET 0) */ s
    ON s.key = c.session)",
                     SessionRow::columns, fmt::join(alternatives, " OR "));
}

/// What the steps of a chunk have in common, as it stood when the chunk was read.
struct ChunkContext {
  SessionRow session;
  bool is_up_to_date = false;
  std::string tenant;
  int child = 0;
  std::vector<SpawningCall> ancestors;
};

/// A step that may have a match.
struct Candidate {
  IndexedStep step;
  std::shared_ptr<const ChunkContext> context;
};

/// Reads and folds some steps of one session.
class StepReader {
 public:
  explicit StepReader(const ChunkContext& context)
      : session{context.session}, tenant{context.tenant} {}

  void add(const Candidate& candidate) {
    const auto& [step, context] = candidate;
    steps_.emplace(context->child, step.number);
    replies_[step.records.at(0).first] = step.number;
    ranges_.insert(ranges_.end(), step.records.begin(), step.records.end());
    for (const auto& [number, reply, intent] : context->ancestors) {
      replies_[reply] = number;
      ranges_.insert(ranges_.end(), {{reply, reply}, {intent, intent}});
    }
    is_up_to_date_ &= context->is_up_to_date && context->session.length == session.length;
  }

  void add_reads(Statements& reads) {
    std::ranges::sort(ranges_, {}, &RecordRange::first);
    for (const RecordRange& range : std::exchange(ranges_, {})) {
      if (ranges_.empty() || range.first > ranges_.back().last + 1) ranges_.push_back(range);
      ranges_.back().last = std::max(ranges_.back().last, range.last);
    }
    first_read_ = reads.size();
    for (const RecordRange& range : ranges_) reads.push_back(select_records(session.key, range));
    reads.emplace_back("SELECT body FROM index_states WHERE session = ?1", session.key);
    if (is_interrupted())
      reads.emplace_back("SELECT length FROM sessions WHERE key = ?1", session.key);
  }

  /// Takes the results of all reads. Nothing if only the whole session can tell.
  [[nodiscard]] std::optional<std::vector<PlacedCall>> fold(std::span<const Rows> results,
                                                            const CallFilter& filter) const {
    const SessionSummary& summary = session.summary;
    results = results.subspan(first_read_);
    // A call that seems open may have a result which the index does not have yet.
    if (is_interrupted() &&
        (!is_up_to_date_ || results[ranges_.size() + 1].at(0).integer("length") != session.length))
      return std::nullopt;
    const Rows& state = results[ranges_.size()];
    const auto indexed = ChunkBuilder::from_state(state.empty() ? "" : state[0].text("body"));
    if (!indexed) return std::nullopt;
    std::vector<Record> records;
    for (std::size_t i = 0; i < ranges_.size(); ++i) {
      auto some = verified_records(summary.session_id, ranges_[i], results[i]);
      if (!some) return std::nullopt;
      std::ranges::move(*some, std::back_inserter(records));
    }
    std::vector<int> reply_steps;
    reply_steps.reserve(replies_.size());
    for (const auto& [sequence, step] : replies_) reply_steps.push_back(step);
    std::vector<PlacedCall> calls = fold_calls(
        summary.session_id, {records, reply_steps, summary.workspace, is_interrupted()}, filter);
    std::erase_if(calls, [&](const PlacedCall& call) {
      return !steps_.contains({call.child, call.entry.step});
    });
    const UndoneSteps undone = indexed->undone_steps();
    for (PlacedCall& call : calls) undone.mark(call.entry);
    return calls;
  }

  SessionRow session;
  std::string tenant;

 private:
  [[nodiscard]] bool is_interrupted() const { return session.summary.status == interrupted_status; }

  /// Each with its child session's number first.
  std::set<std::pair<int, int>> steps_;
  /// The step of each reply's record.
  std::map<std::int64_t, int> replies_;
  std::vector<RecordRange> ranges_;
  bool is_up_to_date_ = true;
  std::size_t first_read_ = 0;
};

/// Goes through chunks, and through their steps, from the newest down, until nothing older could
/// be on the page.
class IndexSearch {
 public:
  IndexSearch(SqlStore& store, FoundCalls& found)
      : store_{store},
        found_{found},
        since_{ticks_of(found.query.filter.since.value_or(WallTime{}))},
        until_{found.cursor.after.time} {
    // The filter takes all of its last millisecond.
    if (const auto& until = found.query.filter.until)
      until_ = std::min(until_, ticks_of(*until) + 999);
  }

  Task<AuditPage> run() {
    co_await read_chunks(chunks_at_first);
    while (const std::optional<std::int64_t> bound = newest_unsearched()) {
      if (found_.is_full_above(*bound)) break;
      const bool needs_chunks = !has_candidate_at(*bound) && chunks_.empty();
      const bool has_done_enough =
          steps_read_ >= max_steps_read || (needs_chunks && chunk_limit_ >= max_chunks);
      // The next page must start lower than this one did.
      if (has_done_enough && *bound < until_ - 1) co_return found_.take_page(bound);
      if (has_candidate_at(*bound)) {
        co_await read_steps();
      } else if (needs_chunks) {
        co_await read_chunks(4 * chunk_limit_);
      } else {
        co_await computing([this] { open_chunks(); });
      }
      for (const auto& [session, tenant] : unclear_) {
        const std::size_t records = co_await found_.read_whole(store_, session, tenant);
        steps_read_ += records / usual_records_in_step;
      }
      unclear_.clear();
    }
    co_return found_.take_page();
  }

 private:
  [[nodiscard]] bool has_candidate_at(std::int64_t time) const {
    return !candidates_.empty() && candidates_.begin()->first == time;
  }

  [[nodiscard]] std::optional<std::int64_t> newest_unsearched() const {
    std::optional<std::int64_t> newest = unread_chunks_;
    if (!chunks_.empty()) newest = chunks_.back().integer("newest");
    if (candidates_.empty()) return newest;
    return std::max(newest, std::optional{candidates_.begin()->first});
  }

  /// Starts from the top each time, because a chunk moves up when its session goes on.
  Task<> read_chunks(std::size_t limit) {
    const AuditQuery& query = found_.query;
    const std::vector<BloomFilter> filters = bloom_filters_for(found_.filter);
    const std::string sql = select_chunks(filters.size());
    Statement select{sql,
                     since_,
                     until_,
                     query.tenant.has_value(),
                     query.tenant.value_or(""),
                     !query.workspace.empty(),
                     stable_hash(query.workspace.native()),
                     limit,
                     found_.group.first_key,
                     found_.group.last_key};
    for (const BloomFilter& filter : filters) {
      for (const std::uint64_t word : filter)
        select.values.emplace_back(static_cast<std::int64_t>(word));
    }
    std::vector<Rows> found = co_await store_.scan({std::move(select)});
    co_await computing([&] {
      chunks_ = std::move(found[0]);
      std::ranges::sort(chunks_, {}, [](const Row& row) { return row.integer("newest"); });
    });
    chunk_limit_ = limit;
    unread_chunks_.reset();
    if (chunks_.size() == limit) unread_chunks_ = chunks_.front().integer("newest");
  }

  void open_chunks() {
    for (std::size_t count = 0; count < chunks_at_a_time && !chunks_.empty(); chunks_.pop_back()) {
      const Row& row = chunks_.back();
      if (row.text("id").empty() || found_.has_read_whole(row.text("id"))) continue;
      if (!opened_.emplace(row.integer("key"), row.integer("child"), row.integer("number")).second)
        continue;
      ++count;
      const std::optional<IndexChunk> chunk = IndexChunk::decode(row.text("body"));
      if (!chunk) {
        unclear_.emplace(row.text("id"), row.text("tenant"));
        continue;
      }
      std::vector<IndexedStep> steps = chunk->steps_for(found_.filter, row.text("workspace"));
      if (steps.empty()) continue;
      const auto context = std::make_shared<const ChunkContext>(ChunkContext{
          SessionRow::of(row), row.integer("indexed") == row.integer("length"), row.text("tenant"),
          static_cast<int>(row.integer("child")), chunk->ancestors});
      for (IndexedStep& step : steps) {
        const std::int64_t newest = step.newest;
        if (newest >= since_ && step.oldest <= until_)
          candidates_.emplace(newest, Candidate{std::move(step), context});
      }
    }
  }

  Task<> read_steps() {
    std::map<std::int64_t, StepReader> readers;
    const std::size_t count =
        std::min(candidates_.size(), std::clamp(std::max(found_.missing(), steps_read_),
                                                min_steps_at_a_time, max_steps_at_a_time));
    for (std::size_t i = 0; i < count; ++i, candidates_.erase(candidates_.begin())) {
      const Candidate& candidate = candidates_.begin()->second;
      const ChunkContext& context = *candidate.context;
      if (!found_.has_read_whole(context.session.summary.session_id))
        readers.try_emplace(context.session.key, context).first->second.add(candidate);
    }
    steps_read_ += count;

    Statements reads;
    for (auto& [key, reader] : readers) {
      co_await note_if_interrupted(reader.session.summary);
      reader.add_reads(reads);
    }
    const std::vector<Rows> results = co_await store_.scan(std::move(reads));
    co_await computing([&] {
      for (const auto& [key, reader] : readers) {
        auto calls = reader.fold(results, found_.filter);
        if (!calls) unclear_.emplace(reader.session.summary.session_id, reader.tenant);
        for (PlacedCall& call : std::move(calls).value_or(std::vector<PlacedCall>{}))
          found_.add(std::move(call), reader.session.summary, reader.tenant);
      }
    });
  }

  /// Only the store knows who holds a session.
  Task<> note_if_interrupted(SessionSummary& session) {
    if (session.status != running_status) co_return;
    const SessionQuery one{.session_id = session.session_id};
    const std::vector<SessionSummary> listed = co_await store_.list(one);
    if (!listed.empty() && listed.front().status == interrupted_status)
      session.status = interrupted_status;
  }

  SqlStore& store_;
  FoundCalls& found_;
  /// In microseconds, like all times here.
  std::int64_t since_;
  std::int64_t until_;
  /// Those that have been read and not yet opened, the newest last.
  Rows chunks_;
  std::size_t chunk_limit_ = 0;
  /// None that has yet to be read is newer.
  std::optional<std::int64_t> unread_chunks_;
  std::set<std::tuple<std::int64_t, std::int64_t, std::int64_t>> opened_;
  std::multimap<std::int64_t, Candidate, std::greater<>> candidates_;
  std::size_t steps_read_ = 0;
  /// The sessions that have to be read whole, each with its tenant.
  std::map<std::string, std::string> unclear_;
};

/// Which sessions the index cannot serve.
enum class Unindexed { suspect, backlog, all };

/// Gives those of a group, the newest first.
Task<Rows> list_unindexed(SqlStore& store, Unindexed kind, const FoundCalls& found,
                          std::size_t limit) {
  constexpr std::string_view backlog = R"(index_backlog CROSS JOIN
    /*pg LATERAL (SELECT * FROM */ sessions /*pg WHERE key = session OFFSET 0) sessions */)";
  const bool is_all = kind == Unindexed::all;
  const std::string sql =
      fmt::format(R"(
    SELECT key, id, length, (SELECT tenant FROM hosted WHERE hosted.id = sessions.id) AS hosted_tenant
    FROM {0} WHERE {1} BETWEEN ?1 AND ?2 AND key = {1}
      AND ({2} AND (?3 = '' OR workspace = ?3) AND (?4 = 0 OR {3})) IS TRUE
    ORDER BY {1} DESC LIMIT ?6)",
                  is_all ? "sessions" : backlog, is_all ? "key" : "session",
                  kind == Unindexed::suspect ? "suspect = 1" : "true", may_belong_to("?5"));
  Statement select{sql,
                   found.group.first_key,
                   found.group.last_key,
                   found.query.workspace.native(),
                   found.query.tenant.has_value(),
                   found.query.tenant.value_or(""),
                   limit};
  std::vector<Rows> listed = co_await store.scan({std::move(select)});
  co_return std::move(listed[0]);
}

/// On a group's first page, this also decides where the group ends.
Task<> read_unindexed(SqlStore& store, Unindexed kind, FoundCalls& found) {
  const bool is_new_group = found.group.first_key == 0;
  // The sessions of a group can grow between its pages.
  const int slack = is_new_group ? 1 : 2;
  const std::size_t max_sessions = slack * max_sessions_read_whole;
  const Rows sessions = co_await list_unindexed(store, kind, found, max_sessions + 1);
  std::size_t count = 0;
  // The last one may go past the limit, so that a session of any length is searched.
  for (std::int64_t records = 0;
       count < std::min(sessions.size(), max_sessions) && records < slack * max_records_read_whole;)
    records += sessions[count++].integer("length");
  if (is_new_group) {
    found.group.first_key = count == sessions.size() ? 1 : sessions[count].integer("key") + 1;
  } else if (count < sessions.size()) {
    throw std::invalid_argument{
        "the journal has changed too much since that place in the search; start the search again"};
  }
  for (const Row& row : std::span{sessions}.first(count))
    co_await found.read_whole(store, row.text("id"), row.text("hosted_tenant"));
}

Task<AuditPage> search_index(SqlStore& store, FoundCalls& found) {
  Indexer indexer{store,
                  {.tenant = found.query.tenant,
                   .workspace = found.query.workspace.native(),
                   .after = found.cursor.backlog}};
  Unindexed unindexed = Unindexed::suspect;
  try {
    for (int batches = 1; co_await indexer.index_some(); ++batches) {
      if (batches < max_index_batches) continue;
      const SearchCursor next{found.cursor.after, indexer.position(), found.group};
      co_return AuditPage{.next = next.text()};
    }
  } catch (const JournalError&) {
    // It may be a standby, a full disk, or a role that only reads. Anything else fails again.
    unindexed = Unindexed::backlog;
  }
  co_await read_unindexed(store, unindexed, found);
  IndexSearch search{store, found};
  co_return co_await search.run();
}

Task<AuditPage> search_in(std::shared_ptr<JournalStore> store, AuditQuery query) {
  FoundCalls found{std::move(query)};
  if (auto* database = dynamic_cast<SqlStore*>(store.get())) {
    if (co_await has_index(*database)) co_return co_await search_index(*database, found);
    co_await read_unindexed(*database, Unindexed::all, found);
    co_return found.take_page();
  }
  const SessionQuery all{.workspace = found.query.workspace, .limit = SIZE_MAX};
  const std::vector<SessionSummary> sessions = co_await store->list(all);
  for (const SessionSummary& session : sessions)
    co_await found.read_whole(*store, session.session_id);
  co_return found.take_page();
}

}  // namespace

Task<AuditPage> Journal::search(AuditQuery query) const {
  return search_in(store_, std::move(query));
}

}  // namespace tenter
