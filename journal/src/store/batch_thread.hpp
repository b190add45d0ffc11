#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace tenter {

/// A thread that serves jobs in order. Those that come while it is busy are served together, so a
/// thousand sessions cost few more flushes than one.
template <class Job>
class BatchThread {
 public:
  /// Takes the jobs that it has dealt with off the front. It is called until none is left.
  using Serve = std::function<void(std::deque<Job>&)>;

  explicit BatchThread(Serve serve) : serve_{std::move(serve)}, thread_{[this] { run(); }} {}
  BatchThread(const BatchThread&) = delete;
  BatchThread& operator=(const BatchThread&) = delete;

  /// Finishes the jobs that are queued.
  ~BatchThread() {
    {
      const std::scoped_lock lock{mutex_};
      closing_ = true;
    }
    changed_.notify_one();
    thread_.join();
  }

  void push(Job job) {
    {
      const std::scoped_lock lock{mutex_};
      arrived_.push_back(std::move(job));
    }
    changed_.notify_one();
  }

 private:
  void run() {
    for (std::deque<Job> jobs;; serve_(jobs)) {
      std::unique_lock lock{mutex_};
      changed_.wait(lock, [&] { return closing_ || !arrived_.empty() || !jobs.empty(); });
      for (Job& job : arrived_) jobs.push_back(std::move(job));
      arrived_.clear();
      if (jobs.empty()) return;
    }
  }

  Serve serve_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Job> arrived_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace tenter
