#pragma once

#include <memory>
#include <vector>

#include <boost/asio/cancellation_signal.hpp>

#include <tenter/io/condition.hpp>
#include <tenter/io/task.hpp>

#include "async/launch.hpp"

namespace tenter {

/// Runs tasks side by side for one shielded owner, which must `join` before it leaves.
/// Children start shielded. The owner's cancellation reaches them while it waits.
class TaskGroup {
 public:
  explicit TaskGroup(asio::any_io_executor executor) : executor_{std::move(executor)} {}

  /// Runs `task` until it first suspends. In a cancelled group it starts out cancelled.
  void spawn(Task<> task);

  /// Waits until at most `running` children are left. If a child threw, the others are
  /// cancelled, and its exception is rethrown once all have ended.
  Task<> join(std::size_t running = 0);
  void cancel();

 private:
  using Signal = std::shared_ptr<asio::cancellation_signal>;

  RootTask run_child(Signal signal, Task<> task);

  asio::any_io_executor executor_;
  std::vector<Signal> children_;
  Condition child_ended_;
  std::exception_ptr failure_;
  bool cancelled_ = false;
};

}  // namespace tenter
