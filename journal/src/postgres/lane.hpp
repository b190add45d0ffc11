#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <vector>

#include "async/handoff.hpp"
#include "postgres/transaction.hpp"
#include "store/batch_thread.hpp"

namespace tenter::postgres {

/// A connection with a thread of its own. It runs jobs in order, and those that queued up during
/// one transaction share the next. A job that is refused fails alone.
class Lane {
 public:
  Lane(const Address& address, Connection::Use use);
  ~Lane() { closing_ = true; }

  Task<std::vector<Rows>> run(Scope scope, Statements statements);
  /// Nobody waits for it, and it is tried until it goes through. It must bear repeating.
  void post(Scope scope, Statements statements);

 private:
  struct Job {
    Scope scope;
    Statements statements;
    std::vector<Rows>* results = nullptr;
    std::unique_ptr<Handoff> caller;
  };

  void serve(std::deque<Job>& jobs);
  void run_together(std::deque<Job>& jobs);

  Connection connection_;
  std::atomic<bool> closing_ = false;
  /// Keeps one transaction from holding its locks for long.
  BatchLimit limit_{128};
  BatchThread<Job> thread_;
};

}  // namespace tenter::postgres
