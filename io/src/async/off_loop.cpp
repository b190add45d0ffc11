#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include <boost/asio/execution_context.hpp>

#include "async/blocking.hpp"
#include "async/handoff.hpp"
#include "async/stall_watch.hpp"

namespace tenter {
namespace {

constexpr std::size_t own_threads = 8;
constexpr std::size_t computing_threads = 2;
constexpr std::size_t slow_threads = 128;
/// Many, so that one hook whose work hangs leaves threads for the other hooks.
constexpr std::size_t user_threads = 256;

/// One loop's threads, each started when a job finds none idle.
template <std::size_t MaxThreads>
class Pool : public asio::execution_context::service {
 public:
  static inline asio::execution_context::id id;

  explicit Pool(asio::execution_context& loop) : service{loop} {}

  static Task<> run(std::function<void()> work) {
    auto& loop = asio::query(co_await asio::this_coro::executor, asio::execution::context);
    Pool& pool = asio::use_service<Pool>(loop);
    Start start{never};
    std::optional<QueueWait> in_line;
    if (!pool.make_room()) in_line.emplace([&] { return pool.waited_until(start); });
    co_await hand_off(
        [&](std::unique_ptr<Handoff> caller) { pool.submit({&work, &start, std::move(caller)}); });
  }

 private:
  using Start = std::atomic<Clock::time_point>;

  struct Job {
    const std::function<void()>* work;
    Start* start;
    std::unique_ptr<Handoff> caller;
  };

  /// Returns whether a thread will take the next job at once.
  bool make_room() {
    const std::scoped_lock lock{mutex_};
    if (busy_ + jobs_.size() < threads_.size()) return true;
    if (threads_.size() == MaxThreads) return false;
    try {
      threads_.emplace_back([this] { serve(); });
    } catch (const std::system_error&) {
      // No job is queued yet, and none may be unless a thread will come to it.
      if (threads_.empty()) throw;
      return false;
    }
    return true;
  }

  /// Users' work may hang on every thread for good, so their queue counts only while it moves.
  [[nodiscard]] Clock::time_point waited_until(const Start& start) const {
    return std::min(start.load(), MaxThreads == user_threads ? last_start_.load() : Clock::now());
  }

  void submit(Job job) {
    {
      const std::scoped_lock lock{mutex_};
      jobs_.push_back(std::move(job));
    }
    changed_.notify_one();
  }

  void serve() {
    std::unique_lock lock{mutex_};
    while (true) {
      changed_.wait(lock, [this] { return closing_ || !jobs_.empty(); });
      if (jobs_.empty()) return;
      const Job job = std::move(jobs_.front());
      jobs_.pop_front();
      ++busy_;
      *job.start = last_start_ = Clock::now();
      lock.unlock();
      std::exception_ptr failure;
      try {
        (*job.work)();
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      --busy_;
      job.caller->resume(std::move(failure));
    }
  }

  void shutdown() override {
    {
      const std::scoped_lock lock{mutex_};
      closing_ = true;
    }
    changed_.notify_all();
    for (std::thread& thread : std::exchange(threads_, {})) thread.join();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> jobs_;
  std::vector<std::thread> threads_;
  Start last_start_{Clock::time_point{}};
  std::size_t busy_ = 0;
  bool closing_ = false;
};

}  // namespace

Task<> detail::run_on_user_thread(std::function<void()> job) {
  return Pool<user_threads>::run(std::move(job));
}

Task<> detail::run_on_own_thread(std::function<void()> job) {
  return Pool<own_threads>::run(std::move(job));
}

Task<> run_on_slow_thread(std::function<void()> job) {
  return Pool<slow_threads>::run(std::move(job));
}

Task<> run_on_computing_thread(std::function<void()> job) {
  return Pool<computing_threads>::run(std::move(job));
}

}  // namespace tenter
