#pragma once

#include <atomic>

#include <boost/asio/cancellation_signal.hpp>

#include "commands/hosting.hpp"
#include "server/api.hpp"

namespace tenter::app {

/// What all the loops of a server use.
struct SharedServices {
  const ServeRequest& request;
  std::filesystem::path workspace_root;
  /// The host in `--listen`.
  std::string own_name;
  const std::optional<VolumeWatch>& volume;
  const KeyRing& keys;
  Metrics& metrics;
  const HostGroup& hosts;
  /// Each run holds a copy.
  std::shared_ptr<const void> runs = std::make_shared<bool>();
  std::atomic<bool> has_run = false;
};

/// One loop of `tenter serve`, with its own agent, host and routes. Await its tasks on that loop.
class ServeLoop {
 public:
  ServeLoop(asio::any_io_executor executor, Agent agent, SharedServices& shared);

  [[nodiscard]] const asio::any_io_executor& executor() const { return executor_; }

  Task<> start();
  Task<Response> handle(const Request& request) { return api_.handle(request); }

  // These are for any thread, and return at once.
  void reread_settings();
  /// `on_end` is called on this loop.
  void drain(std::function<void(std::exception_ptr)> on_end);
  void cut_drain_short();

 private:
  HostOptions host_options();
  Task<Equipment> equip(std::filesystem::path workspace);
  Task<> on_expired(const HostedSession& session);
  Task<> measure_lag();
  Task<> refresh();
  Task<> close();

  asio::any_io_executor executor_;
  SharedServices& shared_;
  Agent agent_;
  SessionHost host_;
  Api api_;
  asio::cancellation_signal impatience_;
  std::atomic<bool> is_refreshing_ = false;
  bool is_draining_ = false;
};

}  // namespace tenter::app
