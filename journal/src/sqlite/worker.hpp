#pragma once

#include <deque>
#include <functional>
#include <span>

#include "async/handoff.hpp"
#include "sqlite/database.hpp"
#include "store/batch_thread.hpp"

namespace tenter {

/// The database's own thread. It runs jobs in order, and the writes that queued up during one
/// commit share the next.
class DatabaseWorker {
 public:
  using Work = std::function<void()>;

  /// `on_failed_write` is called on its thread, for each transaction with writes that fails.
  /// `before_commit` is the last work of each such transaction.
  explicit DatabaseWorker(
      Database& database, Work on_failed_write = [] {}, Work before_commit = [] {});

  /// Runs `work` on one consistent view, which it may share with writes. Otherwise like `write`.
  Task<> read(Work work, Work undo = {});

  /// Ends once `work` is committed. If it throws, it fails alone: the transaction is rolled back,
  /// the `undo` of each job in it is called, and the others run again. For a `JournalError` other
  /// than `unusable` that is spared, so it must have written nothing. A failed commit fails all.
  Task<> write(Work work, Work undo = {});

  /// Like `write`, for a deletion. It also empties the write-ahead log, which has the old pages.
  Task<> purge(Work work);

  /// For work that needs no transaction. It runs even if its batch fails. Nobody waits for it or
  /// hears of its failure.
  void post(Work work);

 private:
  /// Keeps one transaction from shutting out other processes for long.
  static constexpr std::size_t max_batch = 1024;

  enum class Access { none, read, write, purge };
  struct Job {
    Access access;
    Work work;
    Work undo;
    std::unique_ptr<Handoff> caller;
    std::exception_ptr failure;
  };

  Task<> await(Access access, Work work, Work undo);
  void run_together(std::deque<Job>& queue);
  /// After a failure of the job `running`, or of the commit if that is null.
  void requeue(std::span<Job> jobs, const Job* running, std::deque<Job>& queue);
  void roll_back(std::span<Job> jobs);

  Database& database_;
  Work on_failed_write_;
  Work before_commit_;
  /// How many jobs the next batch may have.
  std::size_t limit_ = max_batch;
  BatchThread<Job> thread_;
};

}  // namespace tenter
