#include "sqlite/worker.hpp"

#include <algorithm>
#include <ranges>

#include <tenter/journal/journal.hpp>

namespace tenter {
namespace {

/// Gives a failure that leaves the transaction usable, and throws any other.
std::exception_ptr failure_of(const DatabaseWorker::Work& work) {
  try {
    work();
    return nullptr;
  } catch (const JournalError& error) {
    if (error.kind == JournalError::Kind::unusable) throw;
    return std::current_exception();
  }
}

}  // namespace

DatabaseWorker::DatabaseWorker(Database& database, Work on_failed_write, Work before_commit)
    : database_{database},
      on_failed_write_{std::move(on_failed_write)},
      before_commit_{std::move(before_commit)},
      thread_{[this](std::deque<Job>& queue) { run_together(queue); }} {}

Task<> DatabaseWorker::read(Work work, Work undo) {
  return await(Access::read, std::move(work), std::move(undo));
}

Task<> DatabaseWorker::write(Work work, Work undo) {
  return await(Access::write, std::move(work), std::move(undo));
}

Task<> DatabaseWorker::purge(Work work) {
  return await(Access::purge, std::move(work), {});
}

void DatabaseWorker::post(Work work) {
  thread_.push({Access::none, std::move(work)});
}

Task<> DatabaseWorker::await(Access access, Work work, Work undo) {
  co_await hand_off([&](std::unique_ptr<Handoff> caller) {
    thread_.push({access, std::move(work), std::move(undo), std::move(caller)});
  });
}

void DatabaseWorker::run_together(std::deque<Job>& queue) {
  std::vector<Job> jobs;
  for (; !queue.empty() && jobs.size() < limit_; queue.pop_front())
    jobs.push_back(std::move(queue.front()));
  limit_ = max_batch;
  const Access access = std::ranges::max_element(jobs, {}, &Job::access)->access;
  const Job* running = nullptr;
  try {
    if (access != Access::none)
      database_.run(access >= Access::write ? "BEGIN IMMEDIATE" : "BEGIN");
    for (Job& job : jobs) {
      running = &job;
      job.failure = failure_of(job.work);
      if (job.access == Access::none) job.work = [] {};  // No rollback takes that back.
    }
    running = nullptr;
    if (access >= Access::write) before_commit_();
    if (access != Access::none) database_.run("COMMIT");
    if (access == Access::purge) database_.empty_log();
  } catch (...) {
    // Even after a read: once SQLite has met a damaged page, its transaction cannot write.
    roll_back(jobs);
    if (access >= Access::write) on_failed_write_();
    requeue(jobs, running, queue);
  }
  for (Job& job : jobs) {
    if (job.caller) job.caller->resume(std::move(job.failure));
  }
}

void DatabaseWorker::requeue(std::span<Job> jobs, const Job* running, std::deque<Job>& queue) {
  // The jobs before the one at fault get a batch of their own, so none runs a third time.
  if (running && running != jobs.data()) limit_ = running - jobs.data();
  for (Job& job : jobs | std::views::reverse) {
    job.failure = std::current_exception();
    // Nobody would hear that posted work was lost.
    if (running ? &job != running : job.access == Access::none)
      queue.push_front(std::exchange(job, {}));
  }
}

void DatabaseWorker::roll_back(std::span<Job> jobs) {
  for (const Job& job : jobs) {
    if (job.undo) job.undo();
  }
  database_.roll_back();
}

}  // namespace tenter
