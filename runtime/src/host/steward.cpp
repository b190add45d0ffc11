#include "host/steward.hpp"

#include <utility>

#include <spdlog/spdlog.h>

#include <tenter/io/text.hpp>

#include "snapshots/workspace_turn.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;

constexpr Duration round_interval = 250ms;
/// A review reads a row for each seat and each reader.
constexpr Duration review_interval = 2s;
/// Within the tenth of the shortest lease that is left for stopping tools.
constexpr Duration lease_watch_interval = 50ms;

Task<> revoke_turn(const Snapshots& snapshots, const Seat& seat) {
  try {
    WorkspaceTurn turn{snapshots, seat.workspace};
    co_await turn.revoke(seat.node);
  } catch (const std::exception& error) {
    spdlog::error("session {}: {}", seat.session, printable_line(error.what()));
  }
}

}  // namespace

Steward::Steward(Premises& premises, Dispatcher& dispatcher)
    : premises_{premises}, dispatcher_{dispatcher} {
  dispatcher.on_work = [this] { stir(); };
}

Task<> Steward::start() {
  if (stage_ != Stage::unstarted) throw std::logic_error{"a host starts once; make another"};
  const auto executor = co_await asio::this_coro::executor;
  co_await premises_.fleet.join();
  stage_ = Stage::open;
  dispatcher_.open();
  co_await take_over();
  co_await review();
  if (premises_.fleet.is_shared()) {
    chores_.spawn(executor, listen());
    chores_.spawn(executor, watch_lease());
  }
  chores_.spawn(executor, make_rounds());
}

Task<> Steward::drain(Deadline deadline) {
  if (stage_ != Stage::open) co_return;
  stage_ = Stage::draining;
  dispatcher_.close();
  if (const Standing standing = premises_.fleet.standing(); standing.is_connected) {
    try {
      co_await premises_.seating.publish(standing.node, dispatcher_.load());
      if (!(co_await premises_.seating.others(standing.node)).empty()) dispatcher_.hand_over();
    } catch (const JournalError& error) {
      spdlog::error("no run is handed over: {}", printable_line(error.what()));
    }
  }
  co_await dispatcher_.finish(deadline);
  stage_ = Stage::stopped;
  co_await chores_.finish(Clock::now());
  premises_.feeds.end_all();
  premises_.fleet.leave();
}

/// One coroutine takes seats and reviews them, so a review never meets a seat that is on its way.
Task<> Steward::make_rounds() {
  Deadline next_round = deadline_after(round_interval);
  for (bool was_failing = false; stage_ != Stage::stopped;) {
    try {
      if (Clock::now() >= next_round) {
        next_round = deadline_after(round_interval);
        may_have_work_ = true;
        co_await take_over();
        if (co_await premises_.ledger.expire_approvals()) dispatcher_.announce_work();
        if (Clock::now() >= next_review_) co_await review();
      }
      if (std::exchange(may_have_work_, false) && co_await dispatcher_.fill_places()) stir();
      was_failing = false;
    } catch (const JournalError& error) {
      next_review_ = {};
      // The lease logs an outage that it shares.
      if (premises_.fleet.standing().is_connected && !std::exchange(was_failing, true))
        spdlog::error("{}", printable_line(error.what()));
    }
    if (!may_have_work_ && stage_ != Stage::stopped) co_await stirred_.wait(next_round);
  }
}

Task<> Steward::take_over() {
  while (stage_ == Stage::open) {
    const auto seats = co_await premises_.seating.deserted(premises_.fleet.standing().node);
    if (seats.empty()) co_return;
    const auto statuses = co_await premises_.seating.leave(seats, true);
    dispatcher_.announce_work();
    // Only one node frees a seat, so only one revokes its turn.
    std::size_t freed = 0;
    for (std::size_t i = 0; i < seats.size(); ++i) {
      if (statuses[i].empty()) continue;
      ++freed;
      if (premises_.options.snapshots && premises_.fleet.is_shared())
        co_await revoke_turn(*premises_.options.snapshots, seats[i]);
    }
    if (freed > 0) spdlog::warn("taking over {} sessions from a host that has gone", freed);
  }
}

Task<> Steward::review() {
  next_review_ = deadline_after(review_interval);
  const std::string node = premises_.fleet.standing().node;
  if (premises_.fleet.is_shared()) co_await premises_.seating.publish(node, dispatcher_.load());
  std::vector<Seat> unused;
  std::vector<Hint> hints = co_await premises_.fleet.review_readers();
  for (const Seat& seat : co_await premises_.seating.seats_of(node)) {
    if (!dispatcher_.occupies(seat)) unused.push_back(seat);
    if (seat.has_news) hints.push_back({Hint::Kind::news, seat.session});
  }
  co_await premises_.seating.leave(std::move(unused), false);
  co_await follow(hints);
}

Task<> Steward::listen() {
  while (stage_ != Stage::stopped) co_await follow(co_await premises_.fleet.listen());
}

Task<> Steward::follow(std::span<const Hint> hints) {
  const auto executor = co_await asio::this_coro::executor;
  for (const auto& [kind, session, node] : hints) {
    if (kind == Hint::Kind::work) stir();
    Turn* turn = dispatcher_.turn_of(session);
    if (turn && kind == Hint::Kind::reader) turn->add_to_audience(node);
    if (turn && kind == Hint::Kind::news) chores_.spawn(executor, dispatcher_.read_news(session));
  }
}

Task<> Steward::watch_lease() {
  Standing last = premises_.fleet.standing();
  name_lease(last.node);
  while (stage_ != Stage::stopped) {
    const Standing now = premises_.fleet.standing();
    if (now.node != last.node) {
      spdlog::error("another node has ended this one's lease, and takes over its sessions");
      name_lease(now.node);
      next_review_ = {};
    } else if (last.is_sure && !now.is_sure) {
      spdlog::error("the lease has run out, so the tools that are running are stopped");
    }
    if (now.node != last.node || !now.is_sure) dispatcher_.fence(now);
    last = now;
    co_await stopped_.wait(deadline_after(lease_watch_interval));
  }
}

void Steward::name_lease(const std::string& node) const {
  if (premises_.options.snapshots) WorkspaceTurn::name_holder(*premises_.options.snapshots, node);
}

void Steward::stir() {
  may_have_work_ = true;
  stirred_.notify_all();
}

}  // namespace tenter
