#include "host/dispatcher.hpp"

#include <utility>

#include <spdlog/spdlog.h>

#include <tenter/io/text.hpp>

#include "async/cancellation.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;

constexpr Duration retry_pause = 2s;
constexpr Duration expiry_interval = 500ms;
/// For a session that is idle already, and whose `session_end` hooks still run.
constexpr Duration leaving_patience = 10s;

}  // namespace

Task<> Dispatcher::start() {
  if (stage_ != Stage::unstarted) throw std::logic_error{"a host starts once; make another"};
  executor_ = co_await asio::this_coro::executor;
  co_await premises_.store->claim_hosting();
  const auto unfinished = co_await premises_.ledger.recover();
  stage_ = Stage::open;
  for (const SessionKey& session : unfinished) wake(session);
  chores_.spawn(executor_, expire_approvals());
}

Task<> Dispatcher::drain(Deadline deadline) {
  if (std::exchange(stage_, Stage::draining) != Stage::open) co_return;
  draining_.notify_all();
  const auto caller = co_await asio::this_coro::cancellation_state;
  while (turns_.size() > 0 && Clock::now() < deadline && !is_cancelled(caller))
    co_await vacated_.wait(deadline);
  for (const auto& [id, seat] : seats_) {
    if (seat.turn) seat.turn->abandon();
  }
  co_await turns_.finish(Clock::now());
  co_await chores_.finish(Clock::now());
  premises_.feeds.end_all();
  premises_.store->release_hosting();
}

void Dispatcher::wake(const SessionKey& session) {
  if (!is_open()) return;
  const auto [entry, is_new] = seats_.try_emplace(session.id, Seat{session.tenant, true});
  if (!is_new) {
    entry->second.woken_again = !entry->second.queued;
    return;
  }
  queue_.push(session.tenant, session.id);
  admit_waiting();
}

void Dispatcher::steer(const SessionKey& session, Letter letter) {
  const auto seat = seats_.find(session.id);
  if (seat != seats_.end() && seat->second.turn) seat->second.turn->steer(std::move(letter));
}

void Dispatcher::cancel(const SessionKey& session, std::int64_t message) {
  wake(session);
  const auto found = seats_.find(session.id);
  if (found == seats_.end()) return;
  const Seat& seat = found->second;
  if (seat.turn && seat.turn->cancel(message)) {
    Background::Job{seat.job}.cancel();  // A copy, as the seat may go meanwhile.
  } else if (seat.queued && is_open()) {
    queue_.admit_at_once(session.tenant, session.id);
    begin(session.id);
  }
}

Task<std::shared_ptr<void>> Dispatcher::hold(SessionKey session) {
  const Deadline deadline = deadline_after(leaving_patience);
  while ((co_await premises_.ledger.find(session)).status == SessionStatus::idle &&
         Clock::now() < deadline) {
    if (seats_.try_emplace(session.id, Seat{session.tenant}).second)
      co_return std::shared_ptr<void>{this, [this, session](void* /*self*/) { vacate(session); }};
    co_await sleep_for(10ms);
  }
  throw HostError{HostError::Kind::conflict,
                  "the session is busy; cancel its run, or wait until it is idle"};
}

void Dispatcher::admit_waiting() {
  while (is_open()) {
    const auto next = queue_.admit();
    if (!next) return;
    begin(*next);
  }
}

void Dispatcher::begin(const std::string& session) {
  Seat& seat = seats_.at(session);
  seat.queued = false;
  // A turn waits for the ledger at once, so the seat outlasts this call.
  seat.job = turns_.spawn(executor_, attend({seat.tenant, session}));
}

Task<> Dispatcher::attend(SessionKey session) {
  Seat& seat = seats_.at(session.id);
  Turn turn{premises_, session};
  seat.turn = &turn;
  const Turn::Outcome outcome = co_await turn.take();
  seat.turn = nullptr;
  if (outcome != Turn::Outcome::done && outcome != Turn::Outcome::has_more_work)
    co_await put_back(session.id, outcome);
  seat.woken_again |= outcome != Turn::Outcome::done;
  queue_.release(session.tenant);
  vacate(session);
  admit_waiting();
}

Task<> Dispatcher::put_back(const std::string& session, Turn::Outcome outcome) {
  while (true) {
    if (is_open()) co_await draining_.wait(deadline_after(retry_pause));
    try {
      co_return co_await premises_.ledger.put_back(session, outcome == Turn::Outcome::failed);
    } catch (const JournalError&) {
      if (!is_open()) co_return;  // The next start takes it for a crash.
    }
  }
}

void Dispatcher::vacate(const SessionKey& session) {
  if (seats_.extract(session.id).mapped().woken_again) wake(session);
  if (!is_open()) vacated_.notify_all();
}

Task<> Dispatcher::expire_approvals() {
  for (bool was_failing = false; is_open();) {
    try {
      for (const SessionKey& session : co_await premises_.ledger.expire_approvals()) wake(session);
      was_failing = false;
    } catch (const JournalError& error) {
      if (!std::exchange(was_failing, true)) spdlog::error("{}", printable_line(error.what()));
    }
    if (is_open()) co_await draining_.wait(deadline_after(expiry_interval));
  }
}

}  // namespace tenter
