#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "search/chunk.hpp"
#include "store/sql_store.hpp"

// A commit only notes that its session is behind. The index is made from the stored records later,
// in batches: in the background, and by each search for whatever is left.

namespace tenter {

/// Reads some of a session's records, for `verified_records`.
Statement select_records(std::int64_t key, RecordRange range);
/// Nothing if one is missing, fails its digest or cannot be understood.
std::optional<std::vector<Record>> verified_records(std::string_view session, RecordRange range,
                                                    const Rows& rows);

/// A database of format 1 has none, and `PostgresOptions::may_set_up` can leave it so.
Task<bool> has_index(SqlStore& store);

class ChunkBuilder;

/// Takes the index of the session with this `key` from so many records to so many.
struct IndexAdvance {
  std::int64_t key = 0;
  std::int64_t from = 0;
  std::int64_t to = 0;
};

/// Fills in `{}` with the condition that the session with the key `?1` has `?2` records indexed.
/// The statement then does nothing if another indexer, or a deletion, has come first.
std::string if_unchanged(std::string_view sql);
/// Stores the builder's chunks and its state, on that condition.
void add_index_writes(IndexAdvance advance, const ChunkBuilder& builder, std::string_view workspace,
                      Statements& writes);
Statement leave_backlog_if_done(std::int64_t key);

/// Some of the sessions that the index is behind on, less those that are suspect: damaged or
/// edited.
struct BacklogQuery {
  /// Leaves out the running ones that have only a few new steps.
  bool only_due = false;
  /// Leaves out what a host has for other tenants.
  std::optional<std::string> tenant;
  std::string workspace;
  /// A session's key.
  std::int64_t after = 0;
};

/// One pass over the backlog. Any number may run at a time, in any processes.
class Indexer {
 public:
  Indexer(SqlStore& store, BacklogQuery query) : store_{store}, query_{std::move(query)} {}

  /// Indexes one batch. Returns false once the pass is complete: the index then has all that was
  /// committed before the pass began, except in suspect sessions.
  Task<bool> index_some();

  /// The `BacklogQuery::after` with which another pass can go on from here.
  [[nodiscard]] std::int64_t position() const {
    return pending_.empty() ? query_.after : pending_.front().key - 1;
  }

 private:
  struct Pending {
    std::int64_t key = 0;
    std::int64_t indexed = 0;
    std::int64_t length = 0;
  };

  Task<> list_more();

  SqlStore& store_;
  BacklogQuery query_;
  std::deque<Pending> pending_;
  bool has_listed_all_ = false;
};

/// Keeps the backlog short, on a thread that it starts when there is enough to do. Any thread may
/// call it. Destroy it before any other part of its store.
class BackgroundIndexer {
 public:
  /// So many records make a pass worth its fixed costs.
  static constexpr std::int64_t period = 1024;

  /// `stored` carries the count of records over from earlier processes, which may each add few.
  explicit BackgroundIndexer(SqlStore& store, std::int64_t stored = 0)
      : store_{store}, until_next_{period - stored % period} {}
  BackgroundIndexer(const BackgroundIndexer&) = delete;
  BackgroundIndexer& operator=(const BackgroundIndexer&) = delete;
  /// Lets each pass that was asked for do one batch.
  ~BackgroundIndexer();

  void note_commit(std::size_t records) {
    until_next_ -= static_cast<std::int64_t>(records);
    if (until_next_ <= 0) start();
  }
  /// Starts a pass, after the one that is under way. Its failures are left to the next search.
  void start();

 private:
  void run();
  Task<> pass();

  SqlStore& store_;
  std::atomic<std::int64_t> until_next_;
  std::atomic<bool> is_closing_ = false;
  std::mutex mutex_;
  bool is_wanted_ = false;
  bool is_running_ = false;
  std::thread thread_;
};

}  // namespace tenter
