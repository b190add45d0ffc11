#include "journal/sqlite/worker.hpp"

#include <algorithm>
#include <ranges>

#include <tenter/runtime/journal.hpp>

namespace tenter {
namespace {

/// Keeps one transaction from shutting out other processes for long.
constexpr std::ptrdiff_t max_batch = 1024;

}  // namespace

DatabaseWorker::DatabaseWorker(Database& database)
    : database_{database}, thread_{[this](std::deque<Job>& queue) { run_together(queue); }} {}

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
  const auto end = queue.begin() + std::min(std::ssize(queue), max_batch);
  std::vector<Job> jobs{std::make_move_iterator(queue.begin()), std::make_move_iterator(end)};
  queue.erase(queue.begin(), end);
  const Access access = std::ranges::max_element(jobs, {}, &Job::access)->access;
  std::size_t begun = 0;
  try {
    if (access != Access::none)
      database_.run(access >= Access::write ? "BEGIN IMMEDIATE" : "BEGIN");
    for (Job& job : jobs) {
      ++begun;
      try {
        job.work();
      } catch (const JournalError& error) {
        if (error.kind == JournalError::Kind::unusable) throw;
        job.failure = std::current_exception();
      }
    }
    if (access != Access::none) database_.run("COMMIT");
    if (access == Access::purge) database_.empty_log();
  } catch (...) {
    roll_back(jobs, std::current_exception());
    // Nobody would hear that posted work was lost, so what had no turn goes back in line.
    for (Job& job : std::span{jobs}.subspan(begun) | std::views::reverse) {
      if (job.access == Access::none) queue.push_front({Access::none, std::move(job.work)});
    }
  }
  for (Job& job : jobs) {
    if (job.caller) job.caller->resume(std::move(job.failure));
  }
}

void DatabaseWorker::roll_back(std::span<Job> jobs, const std::exception_ptr& failure) {
  for (Job& job : jobs) {
    if (job.caller) job.failure = failure;
    if (job.undo) job.undo();
  }
  database_.roll_back();
}

}  // namespace tenter
