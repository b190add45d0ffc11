#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <string>

#include "async/background.hpp"
#include "runs/hosted_run.hpp"

namespace tenter {

/// Runs one loop's share of the sessions that its node has leased.
class Dispatcher {
 public:
  explicit Dispatcher(HostContext& context)
      : context_{context}, node_{*context.node}, number_{node_.add(*this)} {}

  /// Of its loop, among the node's.
  [[nodiscard]] std::size_t number() const { return number_; }

  /// Leases as many sessions as the node has room for, and starts each on its loop. Returns whether
  /// there were any.
  Task<bool> fill_places();
  [[nodiscard]] Load load() const;

  /// Some session is queued: here, and on the other nodes.
  void announce_work();
  /// The session was cancelled, or has steering. Ends once a run on this node has heard.
  Task<> announce_updates(std::string session);
  /// For this node alone.
  Task<> read_updates(std::string session);
  /// `node` has a reader of a session that may be running here.
  void add_reader_node(const std::string& session, std::string node);
  /// As in `HostedRun`, if the session is running here.
  void repeat_reply(const std::string& session);

  /// Keeps runs away from an idle session during `work`, which changes it.
  Task<> while_idle(SessionKey session, std::function<Task<>(const HostedSession&)> work);
  /// Returns false, and does nothing, unless the session is idle or has the status `also`, and has
  /// no lease.
  Task<bool> under_lease(std::string session, SessionStatus also, std::function<Task<>()> work);
  /// Removes an idle session and its snapshots, under its lease.
  Task<> erase(const HostedSession& session);
  /// Only on this loop.
  [[nodiscard]] HostedRun* run_of(std::string_view session) const;

  /// Stops the runs whose leases are lost, and the tools of those whose leases may be.
  void fence(const NodeStatus& status);

  void open(const asio::any_io_executor& executor);
  /// The node starts no more runs.
  void close();
  [[nodiscard]] bool is_open() const { return is_open_; }
  void hand_over();
  /// Waits for the node's runs until `deadline`, or the shielded caller's cancellation. Then stops
  /// them.
  Task<> finish(Deadline deadline);

  /// Called on the node's first loop, when there may be work and a place for it.
  std::function<void()> on_work;

 private:
  struct ActiveRun {
    HostedRun* run = nullptr;
    Background::Job job;
    /// Tells a session's runs apart.
    std::uint64_t number = 0;
  };

  /// Has `other`'s loop call `work`: at once, if that is this one.
  void on_loop_of(Dispatcher& other, std::function<void()> work);
  void start_run(const SessionKey& session, const std::string& node);
  void wake_leaser();
  Task<> run_session(SessionKey session, std::string node);
  Task<> release(std::string session, std::string node, bool crashed);
  /// Frees a run's lease, and then its place.
  Task<> give_back(std::string session, std::string node, bool crashed);
  Task<> read_own_updates(std::string session);
  Task<> store_late_records(std::string session);
  Task<> append_late_records(std::string session);
  void abandon(const std::function<bool(const HostedRun&)>& is_chosen);

  HostContext& context_;
  Node& node_;
  std::size_t number_;
  asio::any_io_executor executor_;
  /// Another loop has posted a call of `on_work`.
  std::atomic<bool> is_waking_ = false;
  bool is_open_ = false;
  std::map<std::string, ActiveRun, std::less<>> active_;
  std::uint64_t runs_so_far_ = 0;
  Condition run_ended_;
  Condition closed_;
  Background jobs_;
};

}  // namespace tenter
