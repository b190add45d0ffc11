#pragma once

#include <functional>
#include <memory>

#include <tenter/io/task.hpp>

#include "async/clock.hpp"

namespace tenter {

/// Calls a function at a deadline unless destroyed first. Putting the deadline off is a plain
/// store, so it can be done after every read.
class Watchdog {
 public:
  Watchdog(const asio::any_io_executor& executor, Deadline deadline,
           std::function<void()> on_expiry);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  void move_to(Deadline deadline);
  [[nodiscard]] bool expired() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tenter
