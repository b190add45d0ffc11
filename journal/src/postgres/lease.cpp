#include "postgres/lease.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "log/log.hpp"

namespace tenter::postgres {

using namespace std::chrono_literals;

/// Within the tenth of the shortest lease that is left for stopping tools.
constexpr Duration hang_poll_interval = 20ms;

Lease::Lease(Address address, std::string process, Duration period)
    : address_{std::move(address)},
      process_{std::move(process)},
      period_{period},
      interval_{std::min<Duration>(period / 5, 1s)},
      connection_{address_, Connection::Use::write, std::clamp<Duration>(period / 3, 1s, 10s)} {}

Lease::~Lease() {
  {
    const std::scoped_lock lock{mutex_};
    closing_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

Task<std::string> Lease::node() {
  if (!thread_.joinable()) thread_ = std::thread{[this] { keep(); }};
  if (status().node.empty()) {
    co_await blocking([this] {
      std::unique_lock lock{mutex_};
      changed_.wait(lock, [this] { return !node_.empty() || !failure_.empty(); });
    });
  }
  require_sure();
  co_return status().node;
}

NodeStatus Lease::status() const {
  const std::scoped_lock lock{mutex_};
  const Duration age = Clock::now() - renewed_;
  // The last tenth is for stopping the tools, before another node can take over.
  const bool is_sure = !node_.empty() && age < period_ - period_ / 10;
  return {node_, is_sure, is_sure && failure_.empty() && age < interval_ + 2s};
}

void Lease::require_sure() const {
  if (status().is_sure) return;
  const std::scoped_lock lock{mutex_};
  throw Outage{failure_.empty() ? "this node's lease has run out; try again shortly" : failure_};
}

void Lease::watch_for_hangs(HangWatch watch) {
  const std::scoped_lock lock{watch_mutex_};
  watch_ = std::move(watch);
}

bool Lease::attend_to_hang() {
  const std::scoped_lock lock{watch_mutex_};
  const Duration patience = period_ / 2;
  const bool is_hung = watch_.has_hung_for && watch_.has_hung_for(patience);
  if (!std::exchange(was_hung_, is_hung) && is_hung)
    log_error("an event loop has not run for {} ms, so the lease is not renewed", patience / 1ms);
  if (is_hung && !status().is_sure) watch_.stop_tools(patience);
  return is_hung;
}

void Lease::keep() {
  for (bool closing = false; !closing;) {
    Deadline next = Clock::now() + interval_;
    try {
      if (attend_to_hang()) {
        next = Clock::now() + hang_poll_interval;
      } else {
        renew();
        // After an outage, the others get the time to come back too.
        if (Clock::now() - connected_since_ >= period_ / 2) end_others();
      }
    } catch (const JournalError& error) {
      note_failure(error);
      next = Clock::now() + retry_pause;
    }
    std::unique_lock lock{mutex_};
    closing = changed_.wait_until(lock, next, [this] { return closing_; });
  }
  if (!failure_.empty()) return;
  try {
    connection_.transact({Statement{"DELETE FROM nodes WHERE id = ?1", node_}});
  } catch (const JournalError& error) {
    log_debug("the lease is left to run out: {}", printable_line(error.what()));
  }
}

void Lease::renew() {
  if (connection_.open()) connected_since_ = Clock::now();
  const Deadline sent = Clock::now();
  std::string node = node_;
  if (connection_
          .transact({Statement{"UPDATE nodes SET expires = clock() + ?2 WHERE id = ?1 RETURNING 1",
                               node, period_ / 1us}})[0]
          .empty()) {
    node = fmt::format("{}-{}", process_, ++leases_);
    connection_.transact(
        {Statement{"INSERT INTO nodes (id, application, expires) VALUES (?1, ?2, clock() + ?3)",
                   node, address_.application, period_ / 1us}});
  }
  const std::scoped_lock lock{mutex_};
  if (sent - renewed_ > period_) connected_since_ = sent;
  if (!failure_.empty()) log_info("the database {} is back", address_.description);
  node_ = std::move(node);
  renewed_ = sent;
  failure_.clear();
  changed_.notify_all();
}

void Lease::end_others() {
  // A node that stalls in the middle of a transaction would keep its locks.
  const auto lapsed = connection_.transact({Statement{R"(
    SELECT (SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
      WHERE application_name = n.application AND usename = current_user AND NOT EXISTS (
        SELECT 1 FROM nodes WHERE application = n.application AND expires >= clock()))
    FROM nodes n WHERE expires < clock())"}});
  if (lapsed[0].empty()) return;
  connection_.transact({Statement{R"(
    DELETE FROM nodes WHERE id IN (
      SELECT id FROM nodes WHERE expires < clock() AND id != ?1 FOR UPDATE SKIP LOCKED))",
                                  node_}});
}

void Lease::note_failure(const JournalError& error) {
  const std::scoped_lock lock{mutex_};
  if (failure_.empty() && !node_.empty()) log_error("{}", printable_line(error.what()));
  failure_ = error.what();
  changed_.notify_all();
}

}  // namespace tenter::postgres
