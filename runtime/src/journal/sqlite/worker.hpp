#pragma once

#include <deque>
#include <functional>
#include <span>

#include "async/handoff.hpp"
#include "journal/batch_thread.hpp"
#include "journal/sqlite/database.hpp"

namespace tenter {

/// The database's own thread. It runs jobs in order, and the writes that queued up during one
/// commit share the next.
class DatabaseWorker {
 public:
  using Work = std::function<void()>;

  explicit DatabaseWorker(Database& database);

  /// Runs `work` on one consistent view. It may share a batch with writes, and its fate.
  Task<> read(Work work, Work undo = {});

  /// Ends once `work` is committed. If it throws a `JournalError` other than `unusable`, it must
  /// have written nothing, and fails alone. Any other failure fails its whole batch, and each of
  /// the batch's `undo`s is called.
  Task<> write(Work work, Work undo = {});

  /// Like `write`, for a deletion. It also empties the write-ahead log, which has the old pages.
  Task<> purge(Work work);

  /// For work that needs no transaction. It runs even if its batch fails. Nobody waits for it or
  /// hears of its failure.
  void post(Work work);

 private:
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
  void roll_back(std::span<Job> jobs, const std::exception_ptr& failure);

  Database& database_;
  BatchThread<Job> thread_;
};

}  // namespace tenter
