#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include <boost/asio/steady_timer.hpp>

#include <tenter/io/task.hpp>

namespace tenter::app {

/// Says what is going on, and for how long, on the screen's status line. The loop must not run
/// after its spinner has gone.
class Spinner {
 public:
  explicit Spinner(const asio::any_io_executor& executor) : timer_{executor} {}

  /// `activity` is safe for a terminal.
  void show(std::string activity);
  void stop();

 private:
  void tick();

  asio::steady_timer timer_;
  /// Empty while it is stopped.
  std::string activity_;
  std::chrono::steady_clock::time_point since_;
  std::size_t frame_ = 0;
};

}  // namespace tenter::app
