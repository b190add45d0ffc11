#pragma once

#include <list>
#include <memory>

#include <boost/asio/cancellation_signal.hpp>

#include <tenter/io/condition.hpp>
#include <tenter/io/task.hpp>

#include "async/clock.hpp"
#include "async/launch.hpp"

namespace tenter {

/// Owns tasks that outlast the coroutine that starts them. Destroying it cancels them.
class Background {
  struct Signal;

 public:
  /// A handle on one task, which may have ended.
  class Job {
   public:
    void cancel() const;

   private:
    friend class Background;
    std::weak_ptr<Signal> signal_;
  };

  Background() = default;
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() { cancel(); }

  /// Runs `task`, shielded, until it first suspends. It must not throw, and must own what it uses.
  Job spawn(const asio::any_io_executor& executor, Task<> task);

  [[nodiscard]] std::size_t size() const { return state_->jobs.size(); }

  void cancel();

  /// Gives the tasks until `deadline`, or the shielded caller's cancellation, to end by themselves.
  /// Then cancels them, and waits.
  Task<> finish(Deadline deadline);

 private:
  struct State {
    std::list<Job> jobs;
    Condition job_ended;
  };

  static RootTask run(std::shared_ptr<State> state, std::shared_ptr<Signal> signal, Task<> task);

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace tenter
