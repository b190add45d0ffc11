#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include <tenter/host/session_host.hpp>

#include "async/clock.hpp"
#include "fleet/fleet.hpp"
#include "runs/process_gate.hpp"
#include "streams/feeds.hpp"
#include "tables/leases.hpp"

namespace tenter {

class Dispatcher;
class RunningPrograms;

/// What the hosts of a `HostGroup` share. The host that was made first leases the sessions for all
/// of them. Any thread may call its functions.
class Node {
 public:
  /// What always runs on the same loop, which has its `/tmp`, its commands and its late records.
  enum class Affinity { session, tenant };

  /// That of the store's `HostGroup`, or else one for a host that is alone.
  static std::shared_ptr<Node> of(const SqlStore& store, const HostLimits& limits);

  Node(const HostLimits& limits, Affinity affinity);

  /// Gives the number of the dispatcher's loop.
  std::size_t add(Dispatcher& dispatcher);
  [[nodiscard]] std::size_t loops() const { return loops_.size(); }
  [[nodiscard]] Dispatcher& dispatcher(std::size_t loop) const { return *loops_[loop].dispatcher; }

  void open();
  /// From now on it places no run.
  void close();
  [[nodiscard]] bool is_open() const { return is_open_; }

  /// Takes a place for a session that was leased under the name `node`, and gives the dispatcher
  /// that is to run it. Null if the node is closed, or an earlier run of it is still stopping.
  Dispatcher* place(const SessionKey& session, const std::string& node);
  /// The run has left memory, and keeps its place until it has given up its lease.
  void end_run(const std::string& session);
  /// Returns whether that was the last place that a closed node had taken.
  bool free_place();
  [[nodiscard]] std::int64_t places_taken() const { return taken_; }
  /// Null unless the session has a run here.
  [[nodiscard]] Dispatcher* runner_of(std::string_view session) const;

  /// For a lease that has no run.
  void reserve(const std::string& session);
  void end_reservation(const std::string& session);
  /// Whether a lease that the tables show is in use here.
  [[nodiscard]] bool uses(const SessionLease& lease) const;

  /// Each loop calls these two: once, and then several times a second.
  void watch(std::size_t loop, const asio::any_io_executor& executor);
  void report_alive(std::size_t loop) { loops_[loop].last_report = Clock::now(); }
  /// Call it before the loop stops reporting.
  void stop_watching(std::size_t loop) { loops_[loop].last_report = never; }
  /// Whether some loop has made no report for so long.
  [[nodiscard]] bool has_hung_for(Duration time) const;
  /// Kills the programs of those loops, which cannot do that themselves. Blocks.
  void kill_programs_if_hung_for(Duration time);

  /// Three, because a call keeps its permit while its hooks run, and a background command for
  /// hours.
  const std::shared_ptr<ProcessGate> tool_gate;
  const std::shared_ptr<ProcessGate> hook_gate;
  const std::shared_ptr<ProcessGate> background_gate;
  Feeds::Directory readers;
  Fleet::Membership membership;

 private:
  struct Loop {
    Dispatcher* dispatcher = nullptr;
    RunningPrograms* programs = nullptr;
    std::atomic<Deadline> last_report = never;
  };
  struct PlacedRun {
    Dispatcher* dispatcher;
    std::string node;
  };

  Affinity affinity_;
  std::deque<Loop> loops_;

  mutable std::mutex mutex_;
  std::atomic<bool> is_open_ = false;
  std::atomic<std::int64_t> taken_ = 0;
  std::map<std::string, PlacedRun, std::less<>> runs_;
  std::multiset<std::string> reserved_;
};

}  // namespace tenter
