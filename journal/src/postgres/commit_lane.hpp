#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "async/handoff.hpp"
#include "postgres/lease.hpp"
#include "postgres/transaction.hpp"
#include "signing/signer.hpp"
#include "store/batch_thread.hpp"
#include "store/chain.hpp"

namespace tenter::postgres {

struct Commit {
  std::string session;
  std::int64_t expected = 0;
  std::span<const Record> records;
  Statements statements;
  /// The node that has the claim, or that gets it if the session is new. Such a commit outwaits an
  /// outage. Empty for a new session that nobody claims.
  std::string holder;
  /// It deletes a session that is damaged.
  bool is_damaged = false;
};

/// Appends records, for many sessions at a time. It reads their heads, hashes, and then sends one
/// transaction, which goes through only if they are still as it read them.
class CommitLane {
 public:
  CommitLane(const Address& address, const Lease& lease, Signer& signer);

  Task<> connect();
  Task<std::vector<Rows>> append(Commit commit);
  /// Whether commits outwait an outage.
  void set_patient(bool patient) { patient_ = patient; }

 private:
  struct Job {
    Commit commit;
    std::vector<Rows>* results = nullptr;
    /// Null once the job has ended.
    std::unique_ptr<Handoff> caller;
    Deadline deadline;
    std::vector<std::string> bodies;
    /// The head that it made, in a transaction whose fate may be unknown.
    std::string sent_head;

    void end(std::exception_ptr failure = {});
  };
  class Batch;

  void serve(std::deque<Job>& jobs);
  std::vector<Job*> next_batch(std::deque<Job>& jobs);
  void write(std::vector<Job*> jobs);

  Connection connection_;
  const Lease& lease_;
  Signer& signer_;
  std::atomic<bool> patient_ = true;
  BatchLimit limit_{256};
  BatchThread<Job> thread_;
};

}  // namespace tenter::postgres
