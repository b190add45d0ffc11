#pragma once

#include <memory>
#include <string>
#include <vector>

#include <tenter/runtime/session_host.hpp>

#include "host/shares.hpp"
#include "journal/sql_store.hpp"

namespace tenter {

struct Seat {
  std::string session;
  std::string node;
  /// Each of these is set only by the function that names it.
  std::string workspace;
  bool has_news = false;
};

/// Which node has which session. A session has a seat from before its turn until after it, and
/// while it is undone or deleted. Nobody else starts it meanwhile.
class Seating {
 public:
  Seating(std::shared_ptr<SqlStore> store, const HostLimits& limits, const std::string& volume)
      : store_{std::move(store)}, limits_{limits}, volume_{volume} {}

  /// Seats this node's share of the queued sessions, and marks them as running. One that is
  /// cancelled needs no place.
  Task<std::vector<SessionKey>> take(std::string node, Load load);
  /// Seats a session only if it is idle.
  Task<bool> reserve(std::string session, std::string node);
  /// Frees the seats that are still those nodes', and queues the sessions that are still running.
  /// Gives for each its new status, or nothing if the seat had been freed already.
  Task<std::vector<std::string>> leave(std::vector<Seat> seats, bool crashed);

  /// With `has_news`.
  Task<std::vector<Seat>> seats_of(std::string node);
  /// Some of those whose nodes are gone, with `workspace`.
  Task<std::vector<Seat>> deserted(std::string own_node);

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
