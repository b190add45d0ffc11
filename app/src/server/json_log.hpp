#pragma once

#include <atomic>
#include <memory>

#include <tenter/io/json.hpp>

namespace tenter {
struct Event;
}

namespace tenter::app {

/// While it lives, logs go to stderr as JSON Lines, from a thread of their own. If nobody reads
/// them, lines are dropped and the server goes on.
class JsonLog {
 public:
  JsonLog();
  JsonLog(const JsonLog&) = delete;
  JsonLog& operator=(const JsonLog&) = delete;
  ~JsonLog();

  /// From now on, a message is logged at most once a second. Each loop reads the same settings, and
  /// has the same to say of them.
  void drop_repeats() { *drops_repeats_ = true; }

 private:
  std::shared_ptr<std::atomic<bool>> drops_repeats_ = std::make_shared<std::atomic<bool>>();
  /// It outlasts the thread that writes to it.
  std::shared_ptr<void> sink_;
  std::shared_ptr<void> thread_;
};

/// A line with `fields` beside its time, level and message.
void log_fields(std::string_view message, json::object fields);

/// Logs how runs end, and nothing that a user, a model or a tool said.
void log_event(const Event& event);

}  // namespace tenter::app
