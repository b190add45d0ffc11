#pragma once

#include <map>
#include <memory>
#include <string>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/host/session_host.hpp>

#include "server/services/hook_times.hpp"

namespace tenter {
struct Event;
}

namespace tenter::app {

/// What `/metrics` shows. Every label's value comes from the operator or from Tenter, so no tenant
/// or model can add series. Any thread may use it.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void count(const Event& event);
  void count_request(const std::string& route, int status);
  void count_lag(Duration lag);
  void set_connections(std::size_t connections);
  void set_loops(std::size_t loops);
  /// For one thread. Without it, there are no such series.
  void set_spans(const TracerStats& stats);
  /// For one loop. It must not outlive this object.
  [[nodiscard]] HookObserver hook_observer();

  [[nodiscard]] const HookTimes& hook_times() const { return hook_times_; }

  /// In Prometheus's text format.
  [[nodiscard]] std::string text(const std::map<SessionStatus, std::int64_t>& counts);

 private:
  struct Series;
  std::unique_ptr<Series> series_;
  HookTimes hook_times_;
};

}  // namespace tenter::app
