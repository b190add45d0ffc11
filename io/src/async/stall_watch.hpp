#pragma once

#include <functional>

#include <boost/intrusive/list.hpp>

#include <tenter/io/task.hpp>

#include "async/clock.hpp"
#include "async/launch.hpp"

namespace tenter {

class StallWatch;

using SelfUnlinking =
    boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

/// Tells the watch of the running coroutine, if it has one, that it stands in one of Tenter's own
/// queues. A hook's deadline does not count that time.
class QueueWait : public SelfUnlinking {
 public:
  /// `until` says up to when the wait has lasted. It is called on the loop, last by the destructor.
  explicit QueueWait(std::function<Clock::time_point()> until = Clock::now);
  QueueWait(const QueueWait&) = delete;
  QueueWait& operator=(const QueueWait&) = delete;
  ~QueueWait();

 private:
  friend class StallWatch;

  /// Adds the time since the last report to the watch's.
  void report();

  std::function<Clock::time_point()> until_;
  Clock::time_point since_ = Clock::now();
  StallWatch* watch_ = nullptr;
};

/// Notices when one coroutine keeps the loop's thread to itself for too long, whether before its
/// first suspension or after a later one; and how long it waits in Tenter's queues.
class StallWatch {
 public:
  explicit StallWatch(Duration threshold);
  StallWatch(const StallWatch&) = delete;
  StallWatch& operator=(const StallWatch&) = delete;
  virtual ~StallWatch() { dismiss(); }

  /// Like `launch`, with an executor that times every resumption of `task`.
  void launch_watched(const asio::any_io_executor& executor, asio::cancellation_slot slot,
                      RootTask task, Clock::time_point now);

  /// Ends one stretch of the task's work and begins the next, so that each is judged alone.
  /// Returns its length.
  Duration checkpoint(Clock::time_point now);

  /// Begins the next stretch without judging the time since the last.
  void excuse(Clock::time_point now) const;

  /// Whether `take_queue_time` could give any.
  [[nodiscard]] bool has_queued() const { return has_queued_; }
  /// The time in `QueueWait`s since the last call.
  Duration take_queue_time();
  /// The waits that go on are no longer the task's.
  void forget_queues() {
    waits_.clear();
    has_queued_ = false;
  }

  /// Stops watching. Executors that the task handed out keep working.
  void dismiss();

  struct Slot;

 private:
  friend class QueueWait;
  template <class Inner>
  class Executor;
  class Slice;

  virtual void on_stall(Duration held) = 0;

  /// Null once dismissed.
  Slot* slot_;
  Duration threshold_;
  boost::intrusive::list<QueueWait, boost::intrusive::constant_time_size<false>> waits_;
  Duration queue_time_{};
  bool has_queued_ = false;
};

}  // namespace tenter
