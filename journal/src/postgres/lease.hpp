#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "async/clock.hpp"
#include "postgres/connection.hpp"

namespace tenter::postgres {

/// A row of `nodes`, on which all of a store's claims rest. A thread of its own renews it unless
/// the node hangs, and deletes the rows of others that have run out by the database's clock.
class Lease {
 public:
  /// A node's name is `process`, a dash, and a count of its leases.
  Lease(Address address, std::string process, Duration period);
  /// Gives the lease up, and so every claim.
  ~Lease();

  /// Takes the lease if it has none yet, and gives the node's name. Throws `Outage`.
  Task<std::string> node();
  /// For any thread.
  [[nodiscard]] NodeStatus status() const;
  void require_sure() const;
  /// Once this returns, the earlier watch is no longer in use.
  void watch_for_hangs(HangWatch watch);

 private:
  void keep();
  /// Returns whether the node hangs.
  bool attend_to_hang();
  void renew();
  void end_others();
  void note_failure(const JournalError& error);

  /// A copy, because a lease never gives up.
  Address address_;
  std::string process_;
  Duration period_;
  Duration interval_;
  Connection connection_;
  int leases_ = 0;
  Deadline connected_since_ = never;

  std::mutex watch_mutex_;
  HangWatch watch_;
  bool was_hung_ = false;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::string node_;
  /// When the latest renewal that went through was sent.
  Deadline renewed_;
  std::string failure_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace tenter::postgres
