#include "runs/host_loop.hpp"

#include <utility>

#include <tenter/io/text.hpp>

#include "log/log.hpp"
#include "runs/expiry.hpp"
#include "snapshots/workspace_lock.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;

constexpr Duration round_interval = 250ms;
/// A review reads a row for each lease and each reader.
constexpr Duration review_interval = 2s;
/// Within the tenth of the shortest lease that is left for stopping tools.
constexpr Duration lease_watch_interval = 50ms;
/// For the last deliveries of a drain. The next start goes on with the others.
constexpr Duration webhook_patience = 1s;

Task<> revoke_lock(const Snapshots& snapshots, const SessionLease& lease) {
  try {
    WorkspaceLock lock{snapshots, lease.workspace};
    co_await lock.revoke(lease.node);
  } catch (const std::exception& error) {
    log_error("session {}: {}", lease.session, printable_line(error.what()));
  }
}

}  // namespace

HostLoop::HostLoop(HostContext& context, Dispatcher& dispatcher)
    : context_{context}, dispatcher_{dispatcher} {
  dispatcher.on_work = [this] { wake(); };
}

HostLoop::~HostLoop() {
  context_.node->stop_watching(dispatcher_.number());
}

Task<> HostLoop::start() {
  if (stage_ != Stage::unstarted) throw std::logic_error{"a host starts once; make another"};
  const auto executor = co_await asio::this_coro::executor;
  co_await context_.fleet.join();
  context_.webhooks.start(executor);
  stage_ = Stage::open;
  const std::shared_ptr<Node>& node = context_.node;
  if (node->loops() > 1) context_.feeds.join(node->readers, executor);
  dispatcher_.open(executor);
  if (is_first()) {
    co_await take_over();
    co_await review();
  }
  if (context_.fleet.is_shared() || node->loops() > 1) {
    node->watch(dispatcher_.number(), executor);
    background_.spawn(executor, watch_lease());
  }
  background_.spawn(executor, drop_stale_paused_resources());
  if (!is_first()) co_return;

  if (context_.fleet.is_shared()) {
    context_.fleet.watch_for_hangs({std::bind_front(&Node::has_hung_for, node),
                                    std::bind_front(&Node::kill_programs_if_hung_for, node)});
    background_.spawn(executor, listen());
  }
  background_.spawn(executor, run_rounds());
  if (context_.options.limits.session_lifetime > 0s)
    background_.spawn(executor, expire_sessions(context_, dispatcher_));
}

Task<> HostLoop::drain(Deadline deadline) {
  if (stage_ != Stage::open) co_return;
  stage_ = Stage::draining;
  dispatcher_.close();
  if (const NodeStatus status = context_.fleet.status(); status.is_connected) {
    try {
      co_await context_.leases.publish(status.node, dispatcher_.load());
      if (!(co_await context_.leases.others(status.node)).empty()) dispatcher_.hand_over();
    } catch (const JournalError& error) {
      log_error("no run is handed over: {}", printable_line(error.what()));
    }
  }
  co_await dispatcher_.finish(deadline);
  co_await context_.webhooks.stop(std::min(deadline, deadline_after(webhook_patience)));
  context_.paused.drop_all();
  stage_ = Stage::stopped;
  co_await background_.finish(Clock::now());
  context_.node->stop_watching(dispatcher_.number());
  context_.feeds.end_all();
  context_.fleet.leave();
}

/// One coroutine takes leases and reviews them, so a review never meets a lease that is on its way.
Task<> HostLoop::run_rounds() {
  Deadline next_round = deadline_after(round_interval);
  for (bool was_failing = false; stage_ != Stage::stopped;) {
    try {
      if (Clock::now() >= next_round) {
        next_round = deadline_after(round_interval);
        may_have_work_ = true;
        co_await take_over();
        if (co_await context_.tables.expire_approvals()) dispatcher_.announce_work();
        if (Clock::now() >= next_review_) co_await review();
      }
      if (std::exchange(may_have_work_, false) && co_await dispatcher_.fill_places()) wake();
      was_failing = false;
    } catch (const JournalError& error) {
      next_review_ = {};
      // The lease logs an outage that it shares.
      if (context_.fleet.status().is_connected && !std::exchange(was_failing, true))
        log_error("{}", printable_line(error.what()));
    }
    if (!may_have_work_ && stage_ != Stage::stopped) co_await woken_.wait(next_round);
  }
}

Task<> HostLoop::take_over() {
  while (stage_ == Stage::open) {
    const auto leases = co_await context_.leases.orphaned(context_.fleet.status().node);
    if (leases.empty()) co_return;
    const auto statuses = co_await context_.leases.release(leases, true);
    dispatcher_.announce_work();
    // Only one node frees a lease, so only one revokes its workspace lock.
    std::size_t freed = 0;
    for (std::size_t i = 0; i < leases.size(); ++i) {
      if (statuses[i].empty()) continue;
      ++freed;
      if (context_.options.snapshots && context_.fleet.is_shared())
        co_await revoke_lock(*context_.options.snapshots, leases[i]);
    }
    if (freed > 0) log_warning("taking over {} sessions from a host that has gone", freed);
  }
}

Task<> HostLoop::review() {
  next_review_ = deadline_after(review_interval);
  const std::string node = context_.fleet.status().node;
  if (context_.fleet.is_shared()) co_await context_.leases.publish(node, dispatcher_.load());
  std::vector<SessionLease> unused;
  std::vector<Hint> hints = co_await context_.fleet.review_readers();
  for (const SessionLease& lease : co_await context_.leases.held_by(node)) {
    if (!context_.node->uses(lease)) unused.push_back(lease);
    if (lease.has_updates) hints.push_back({Hint::Kind::updates, lease.session});
  }
  co_await context_.leases.release(std::move(unused), false);
  co_await follow(hints);
}

Task<> HostLoop::drop_stale_paused_resources() {
  while (stage_ != Stage::stopped) {
    context_.paused.drop_idle();
    try {
      // Another node may have gone on with the run, or deleted the session.
      for (const auto& [session, approval] : context_.paused.with_commands()) {
        if (!co_await context_.tables.is_open(approval)) context_.paused.drop(session, approval);
      }
    } catch (const JournalError& error) {
      log_debug("{}", printable_line(error.what()));
    }
    if (stage_ != Stage::stopped) co_await pause_.wait(deadline_after(review_interval));
  }
}

Task<> HostLoop::listen() {
  while (stage_ != Stage::stopped) co_await follow(co_await context_.fleet.listen());
}

Task<> HostLoop::follow(std::span<const Hint> hints) {
  const auto executor = co_await asio::this_coro::executor;
  for (const auto& [kind, session, node] : hints) {
    if (kind == Hint::Kind::work) wake();
    if (kind == Hint::Kind::reader) dispatcher_.add_reader_node(session, node);
    if (kind == Hint::Kind::partial) dispatcher_.repeat_reply(session);
    if (kind == Hint::Kind::updates) background_.spawn(executor, dispatcher_.read_updates(session));
  }
}

Task<> HostLoop::watch_lease() {
  NodeStatus last = context_.fleet.status();
  name_lease(last.node);
  while (stage_ != Stage::stopped) {
    const NodeStatus now = context_.fleet.status();
    if (now.node != last.node) {
      if (is_first())
        log_error("another node has ended this one's lease, and takes over its sessions");
      name_lease(now.node);
      next_review_ = {};
    } else if (last.is_sure && !now.is_sure && is_first()) {
      log_error("the lease has run out, so the tools that are running are stopped");
    }
    if (now.node != last.node || !now.is_sure) dispatcher_.fence(now);
    last = now;
    // Only now, so that a loop which has hung sees the lease that it has lost before that is
    // renewed.
    context_.node->report_alive(dispatcher_.number());
    co_await pause_.wait(deadline_after(lease_watch_interval));
  }
}

void HostLoop::name_lease(const std::string& node) const {
  if (context_.options.snapshots) WorkspaceLock::name_holder(*context_.options.snapshots, node);
}

void HostLoop::wake() {
  may_have_work_ = true;
  woken_.notify_all();
}

}  // namespace tenter
