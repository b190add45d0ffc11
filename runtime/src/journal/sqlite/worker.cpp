#include "journal/sqlite/worker.hpp"

#include <algorithm>

#include <tenter/runtime/journal.hpp>

namespace tenter {
namespace {

/// Keeps one transaction from shutting out other processes for long.
constexpr std::size_t max_batch = 1024;

}  // namespace

DatabaseWorker::DatabaseWorker(Database& database)
    : database_{database}, thread_{[this] { serve(); }} {}

DatabaseWorker::~DatabaseWorker() {
  {
    const std::scoped_lock lock{mutex_};
    closing_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

Task<> DatabaseWorker::read(Work work, Work undo) {
  return await(Access::read, std::move(work), std::move(undo));
}

Task<> DatabaseWorker::write(Work work, Work undo) {
  return await(Access::write, std::move(work), std::move(undo));
}

void DatabaseWorker::post(Work work) {
  enqueue({Access::none, std::move(work)});
}

Task<> DatabaseWorker::await(Access access, Work work, Work undo) {
  co_await hand_off([&](std::unique_ptr<Handoff> caller) {
    enqueue({access, std::move(work), std::move(undo), std::move(caller)});
  });
}

void DatabaseWorker::enqueue(Job job) {
  {
    const std::scoped_lock lock{mutex_};
    queue_.push_back(std::move(job));
  }
  changed_.notify_one();
}

void DatabaseWorker::serve() {
  for (std::vector<Job> jobs;; jobs.clear()) {
    {
      std::unique_lock lock{mutex_};
      changed_.wait(lock, [this] { return closing_ || !queue_.empty(); });
      if (queue_.empty()) return;
      jobs.swap(queue_);
    }
    for (std::span<Job> rest = jobs; !rest.empty();) {
      const std::size_t count = std::min(rest.size(), max_batch);
      run_together(rest.first(count));
      rest = rest.subspan(count);
    }
  }
}

void DatabaseWorker::run_together(std::span<Job> jobs) {
  const Access access = std::ranges::max_element(jobs, {}, &Job::access)->access;
  try {
    if (access != Access::none)
      database_.run(access == Access::write ? "BEGIN IMMEDIATE" : "BEGIN");
    for (Job& job : jobs) {
      try {
        job.work();
      } catch (const JournalError& error) {
        if (error.kind == JournalError::Kind::unusable) throw;
        job.failure = std::current_exception();
      }
    }
    if (access != Access::none) database_.run("COMMIT");
  } catch (...) {
    for (Job& job : jobs) {
      job.failure = std::current_exception();
      if (job.undo) job.undo();
    }
    database_.roll_back();
  }
  for (Job& job : jobs) {
    if (job.caller) job.caller->resume(std::move(job.failure));
  }
}

}  // namespace tenter
