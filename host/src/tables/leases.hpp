#pragma once

#include <memory>
#include <string>
#include <vector>

#include <tenter/host/session_host.hpp>

#include "store/sql_store.hpp"
#include "tables/shares.hpp"

namespace tenter {

struct SessionLease {
  std::string session;
  std::string node;
  /// Each of these is set only by the function that names it.
  std::string workspace;
  bool has_updates = false;
};

/// Which node has which session. A session has a lease from before its run until after it, and
/// while it is changed in any other way. Nobody else starts it meanwhile.
class Leases {
 public:
  Leases(std::shared_ptr<SqlStore> store, const HostLimits& limits, const std::string& volume)
      : store_{std::move(store)}, limits_{limits}, volume_{volume} {}

  /// Leases this node's share of the queued sessions, and marks them as running. One that is
  /// cancelled needs no place.
  Task<std::vector<SessionKey>> take(std::string node, Load load);
  /// Leases a session only if it is idle, or has the status `also`.
  Task<bool> reserve(std::string session, std::string node, SessionStatus also);
  /// Frees the leases that are still those nodes', and queues the sessions that are still running.
  /// Gives for each its new status, or nothing if the lease had been freed already.
  Task<std::vector<std::string>> release(std::vector<SessionLease> leases, bool crashed);

  /// With `has_updates`.
  Task<std::vector<SessionLease>> held_by(std::string node);
  /// Some of those whose nodes are gone, with `workspace`.
  Task<std::vector<SessionLease>> orphaned(std::string own_node);

  /// Tells the other nodes how full this one is.
  Task<> publish(std::string node, Load load);
  /// Those on this volume that take work.
  Task<std::vector<Load>> others(std::string node);

 private:
  [[nodiscard]] Statement select_others(const std::string& node) const;
  [[nodiscard]] Statement update_load(const std::string& node, Load load) const;

  std::shared_ptr<SqlStore> store_;
  HostLimits limits_;
  const std::string& volume_;
};

}  // namespace tenter
