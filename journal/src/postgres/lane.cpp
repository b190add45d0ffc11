#include "postgres/lane.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "text/digest.hpp"

namespace tenter::postgres {
namespace {

/// Every transaction takes all of its locks first, and in one order, so none deadlocks.
Statements locks_for(const std::set<std::string>& tenants, Statement::List sessions) {
  Statements locks;
  std::set<std::string> keys;
  for (const std::string& tenant : tenants) keys.insert(sha256({tenant}).substr(0, 16));
  if (!keys.empty()) {
    locks.emplace_back(
        "SELECT count(pg_advisory_xact_lock(('x' || k)::bit(64)::bigint)) FROM unnest(?1) k",
        Statement::List{keys.begin(), keys.end()});
  }
  if (!sessions.empty()) {
    locks.emplace_back(
        "SELECT count(*) FROM (SELECT 1 FROM sessions WHERE id = ANY (?1) ORDER BY id FOR UPDATE) "
        "s",
        std::move(sessions));
  }
  return locks;
}

}  // namespace

Lane::Lane(const Address& address, Connection::Use use)
    : connection_{address, use}, thread_{[this](std::deque<Job>& jobs) { serve(jobs); }} {}

Task<std::vector<Rows>> Lane::run(Scope scope, Statements statements) {
  std::vector<Rows> results;
  co_await hand_off([&](std::unique_ptr<Handoff> caller) {
    thread_.push({std::move(scope), std::move(statements), &results, std::move(caller)});
  });
  co_return results;
}

void Lane::post(Scope scope, Statements statements) {
  thread_.push({std::move(scope), std::move(statements)});
}

void Lane::serve(std::deque<Job>& jobs) {
  try {
    run_together(jobs);
  } catch (...) {
    for (const Job& job : jobs) {
      if (job.caller) job.caller->resume(std::current_exception());
    }
    std::erase_if(jobs, [this](const Job& job) { return job.caller || closing_; });
    if (!jobs.empty()) std::this_thread::sleep_for(retry_pause);
  }
}

void Lane::run_together(std::deque<Job>& jobs) {
  const auto batch = std::views::take(jobs, static_cast<std::ptrdiff_t>(limit_.next()));
  std::set<std::string> tenants;
  Statement::List sessions;
  for (const Job& job : batch) {
    tenants.insert(job.scope.tenants.begin(), job.scope.tenants.end());
    sessions.insert(sessions.end(), job.scope.sessions.begin(), job.scope.sessions.end());
  }
  const Statements locks = locks_for(tenants, std::move(sessions));
  Transaction transaction;
  transaction.add(locks);
  for (const Job& job : batch) transaction.add(job.statements);

  try {
    transaction.run(connection_);
  } catch (const Refusal& refusal) {
    if (refusal.may_pass) return;
    const std::size_t part = transaction.part_with(refusal.statement);
    if (part == 0) throw;
    if (!limit_.confirms_refusal_of(part - 1)) return;
    if (jobs.front().caller) jobs.front().caller->resume(std::current_exception());
    jobs.pop_front();
    return;
  }
  for (std::size_t part = 1; part < transaction.parts(); ++part, jobs.pop_front()) {
    if (!jobs.front().caller) continue;
    *jobs.front().results = transaction.take_results(part);
    jobs.front().caller->resume({});
  }
}

}  // namespace tenter::postgres
