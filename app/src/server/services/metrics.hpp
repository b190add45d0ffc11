#pragma once

#include <map>
#include <memory>
#include <string>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/host/session_host.hpp>

namespace tenter {
struct Event;
}

namespace tenter::app {

/// What `/metrics` shows. Every label's value comes from the operator or from Tenter, so no tenant
/// or model can add series.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void count(const Event& event);
  void count_request(const std::string& route, int status);
  void count_lag(Duration lag);
  void set_connections(std::size_t connections);
  /// It must not outlive this object.
  [[nodiscard]] HookObserver hook_observer();

  /// In Prometheus's text format.
  [[nodiscard]] std::string text(const std::map<SessionStatus, std::int64_t>& census);

 private:
  struct Series;
  std::unique_ptr<Series> series_;
};

}  // namespace tenter::app
