#pragma once

#include <boost/intrusive/list.hpp>

#include <tenter/io/task.hpp>

namespace tenter {

/// A condition variable for coroutines of one thread. It holds no executor and costs nothing
/// until someone waits.
class Condition {
 public:
  /// Returns when notified, at the deadline or on a cancellation. The caller checks which. After
  /// a cancellation, its next `co_await` throws.
  Task<> wait(Deadline deadline = Deadline::max());

  void notify_one() {
    if (!waiters_.empty()) wake_first();
  }
  void notify_all() {
    while (!waiters_.empty()) wake_first();
  }

 private:
  using Link =
      boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
  struct Waiter;

  void wake_first();

  boost::intrusive::list<Link, boost::intrusive::base_hook<Link>,
                         boost::intrusive::constant_time_size<false>>
      waiters_;
};

}  // namespace tenter
