#pragma once

#include <cstdint>

#include <boost/intrusive/list_hook.hpp>

#include <tenter/io/task.hpp>

#include "async/clock.hpp"
#include "async/launch.hpp"

namespace tenter {

/// Notices when one coroutine keeps the loop's thread to itself for too long, whether before its
/// first suspension or after a later one.
class StallWatch : public boost::intrusive::list_base_hook<
                       boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  explicit StallWatch(Duration threshold);
  StallWatch(const StallWatch&) = delete;
  StallWatch& operator=(const StallWatch&) = delete;
  virtual ~StallWatch() = default;

  /// Like `launch`, with an executor that times every resumption of `task`.
  void launch_watched(const asio::any_io_executor& executor, asio::cancellation_slot slot,
                      RootTask task, Clock::time_point now);

  /// Ends one stretch of the task's work and begins the next, so that each is judged alone.
  /// Returns its length.
  Duration checkpoint(Clock::time_point now);

  /// Begins the next stretch without judging the time since the last.
  void excuse(Clock::time_point now) const;

  /// Stops watching. Executors that the task handed out keep working.
  void dismiss() { unlink(); }

 private:
  template <class Inner>
  class Executor;
  class Turn;

  virtual void on_stall(Duration held) = 0;

  std::uint64_t id_;
  Duration threshold_;
};

}  // namespace tenter
