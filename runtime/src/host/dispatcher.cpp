#include "host/dispatcher.hpp"

#include <utility>

#include <spdlog/spdlog.h>

#include <tenter/io/text.hpp>

#include "async/cancellation.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;

constexpr Duration retry_pause = 2s;
/// For a session that is idle already, and whose `session_end` hooks still run.
constexpr Duration leaving_patience = 10s;

/// For what the steward's next review makes up for.
void note_missed(const JournalError& error) {
  spdlog::debug("{}", printable_line(error.what()));
}

}  // namespace

Task<bool> Dispatcher::fill_places() {
  const Standing standing = premises_.fleet.standing();
  if (!is_open_ || !standing.is_sure) co_return false;
  const auto seated = co_await premises_.seating.take(standing.node, load());
  const auto executor = co_await asio::this_coro::executor;
  for (const SessionKey& session : seated) {
    if (!is_open_) {
      co_await leave(session.id, standing.node, false);
      continue;
    }
    // A turn under an earlier lease may still be stopping. The steward then frees the seat.
    const auto [entry, is_new] = attended_.try_emplace(session.id);
    if (!is_new) continue;
    entry->second.number = ++turns_so_far_;
    // A turn waits for the ledger at once, so the entry outlasts this call.
    entry->second.job = turns_.spawn(executor, attend(session, standing.node));
  }
  co_return !seated.empty();
}

Load Dispatcher::load() const {
  return {is_open_ ? static_cast<std::int64_t>(premises_.options.limits.max_running) : 0, taken_};
}

Task<> Dispatcher::attend(SessionKey session, std::string node) {
  ++taken_;
  Turn turn{premises_, session, node};
  attended_.at(session.id).turn = &turn;
  const Turn::Outcome outcome = co_await turn.take();
  if (outcome != Turn::Outcome::done && !turn.is_abandoned() && is_open_)
    co_await closed_.wait(deadline_after(retry_pause));
  // First, because the session can be seated again before the answer is here.
  attended_.erase(session.id);
  co_await leave(session.id, node, outcome == Turn::Outcome::failed);
  --taken_;
  on_work();
  turn_ended_.notify_all();
}

Task<> Dispatcher::leave(std::string session, std::string node, bool crashed) {
  try {
    const auto statuses =
        co_await premises_.seating.leave({{std::move(session), std::move(node)}}, crashed);
    if (statuses.at(0) == "queued") announce_work();
  } catch (const JournalError& error) {
    note_missed(error);
  }
}

void Dispatcher::announce_work() {
  on_work();
  premises_.fleet.announce_work();
}

Task<> Dispatcher::announce_news(std::string session) {
  premises_.fleet.announce_news(session);
  return read_news(std::move(session));
}

Task<> Dispatcher::read_news(std::string session) {
  const auto before = attended_.find(session);
  if (before == attended_.end()) co_return;
  const std::uint64_t number = before->second.number;
  try {
    News news = co_await premises_.ledger.news(before->second.turn->key());
    // To a later turn, the steering may be what an earlier one has taken.
    const auto after = attended_.find(session);
    if (after == attended_.end() || after->second.number != number) co_return;
    if (after->second.turn->hear(std::move(news)))
      Background::Job{after->second.job}.cancel();  // A copy, as the entry may go meanwhile.
  } catch (const JournalError& error) {
    note_missed(error);
  }
}

Task<> Dispatcher::while_idle(SessionKey session,
                              std::function<Task<>(const HostedSession&)> work) {
  const std::string node = premises_.fleet.standing().node;
  const auto reservation = reserved_.insert(session.id);
  bool is_seated = false;
  std::exception_ptr failure;
  try {
    HostedSession found;
    for (const Deadline deadline = deadline_after(leaving_patience);; co_await sleep_for(10ms)) {
      found = co_await premises_.ledger.find(session);
      if (!found.is_within_reach) {
        throw HostError{HostError::Kind::unavailable,
                        "this node cannot see the session's workspace; ask another", 5s};
      }
      if (found.status != SessionStatus::idle || Clock::now() >= deadline) {
        throw HostError{HostError::Kind::conflict,
                        "the session is busy; cancel its run, or wait until it is idle"};
      }
      is_seated = co_await premises_.seating.reserve(session.id, node);
      if (is_seated) break;
    }
    co_await work(found);
  } catch (...) {
    failure = std::current_exception();
  }
  reserved_.erase(reservation);
  if (is_seated) {
    premises_.fleet.refresh(session.id);
    co_await leave(session.id, node, false);
  }
  if (failure) std::rethrow_exception(failure);
}

bool Dispatcher::occupies(const Seat& seat) const {
  const Turn* turn = turn_of(seat.session);
  return (turn && turn->node() == seat.node) || reserved_.contains(seat.session);
}

Turn* Dispatcher::turn_of(std::string_view session) const {
  const auto found = attended_.find(session);
  return found == attended_.end() ? nullptr : found->second.turn;
}

void Dispatcher::fence(const Standing& standing) {
  abandon([&](const Turn& turn) {
    return turn.node() != standing.node || (!standing.is_sure && turn.runs_a_tool());
  });
}

void Dispatcher::abandon(const std::function<bool(const Turn&)>& is_chosen) {
  std::vector<Background::Job> jobs;
  for (const auto& [session, attendance] : attended_) {
    if (attendance.turn->is_abandoned() || !is_chosen(*attendance.turn)) continue;
    attendance.turn->abandon();
    jobs.push_back(attendance.job);
  }
  for (const Background::Job& job : jobs) job.cancel();
}

void Dispatcher::close() {
  is_open_ = false;
  closed_.notify_all();
}

void Dispatcher::hand_over() {
  for (const auto& [session, attendance] : attended_) attendance.turn->hand_over();
}

Task<> Dispatcher::finish(Deadline deadline) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  while (taken_ > 0 && Clock::now() < deadline && !is_cancelled(caller))
    co_await turn_ended_.wait(deadline);
  premises_.store->stop_waiting();
  abandon([](const Turn& /*turn*/) { return true; });
  co_await turns_.finish(Clock::now());
}

}  // namespace tenter
