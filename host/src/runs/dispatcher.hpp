#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "async/background.hpp"
#include "runs/hosted_run.hpp"

namespace tenter {

/// Runs the sessions that this node has leased.
class Dispatcher {
 public:
  explicit Dispatcher(HostContext& context) : context_{context} {}

  /// Leases as many sessions as it has room for, and starts them. Returns whether there were any.
  Task<bool> fill_places();
  [[nodiscard]] Load load() const;

  /// Some session is queued: here, and on the other nodes.
  void announce_work();
  /// The session was cancelled, or has steering. Ends once a run on this node has heard.
  Task<> announce_updates(std::string session);
  /// For this node alone.
  Task<> read_updates(std::string session);

  /// Keeps runs away from an idle session during `work`, which changes it.
  Task<> while_idle(SessionKey session, std::function<Task<>(const HostedSession&)> work);
  /// Whether a lease that the tables show is in use here.
  [[nodiscard]] bool uses(const SessionLease& lease) const;
  [[nodiscard]] HostedRun* run_of(std::string_view session) const;

  /// Stops the runs whose leases are lost, and the tools of those whose leases may be.
  void fence(const NodeStatus& status);

  void open(const asio::any_io_executor& executor);
  /// Starts no more runs.
  void close();
  [[nodiscard]] bool is_open() const { return is_open_; }
  void hand_over();
  /// Waits for the runs until `deadline`, or the shielded caller's cancellation. Then stops them.
  Task<> finish(Deadline deadline);

  /// Called when there may be work and a place for it.
  std::function<void()> on_work;

 private:
  struct ActiveRun {
    HostedRun* run = nullptr;
    Background::Job job;
    /// Tells a session's runs apart.
    std::uint64_t number = 0;
  };

  Task<> run_session(SessionKey session, std::string node);
  Task<> release(std::string session, std::string node, bool crashed);
  /// Returns false, and does nothing, unless the session is idle or has the status `also`, and has
  /// no lease.
  Task<bool> under_lease(std::string session, SessionStatus also, std::function<Task<>()> work);
  Task<> store_late_records(std::string session);
  Task<> append_late_records(std::string session);
  void abandon(const std::function<bool(const HostedRun&)>& is_chosen);

  HostContext& context_;
  bool is_open_ = false;
  std::map<std::string, ActiveRun, std::less<>> active_;
  std::multiset<std::string> reserved_;
  /// With those that are giving up their leases.
  std::int64_t taken_ = 0;
  std::uint64_t runs_so_far_ = 0;
  Condition run_ended_;
  Condition closed_;
  Background jobs_;
};

}  // namespace tenter
