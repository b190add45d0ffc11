#include "runs/dispatcher.hpp"

#include <utility>

#include <boost/asio/post.hpp>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "async/scope_exit.hpp"
#include "async/uncancellable.hpp"
#include "log/log.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;

constexpr Duration retry_pause = 2s;
/// For a session that is idle already, and whose `session_end` hooks still run.
constexpr Duration leaving_patience = 10s;
/// For a session that another node is running.
constexpr Duration late_record_patience = 1h;

/// For what the host loop's next review makes up for.
void note_missed(const JournalError& error) {
  log_debug("{}", printable_line(error.what()));
}

}  // namespace

Task<bool> Dispatcher::fill_places() {
  const NodeStatus status = context_.fleet.status();
  if (!is_open_ || !status.is_sure) co_return false;
  const auto leased = co_await context_.leases.take(status.node, load());
  for (const SessionKey& session : leased) {
    // If a run under an earlier lease is still stopping, the host loop frees the new one.
    if (Dispatcher* runner = node_.place(session, status.node)) {
      on_loop_of(*runner,
                 [runner, session, node = status.node] { runner->start_run(session, node); });
    } else if (!node_.is_open()) {
      co_await release(session.id, status.node, false);
    }
  }
  co_return !leased.empty();
}

Load Dispatcher::load() const {
  return {is_open_ ? static_cast<std::int64_t>(context_.options.limits.max_running) : 0,
          node_.places_taken()};
}

void Dispatcher::on_loop_of(Dispatcher& other, std::function<void()> work) {
  if (&other == this) return work();
  asio::post(other.executor_, std::move(work));
}

void Dispatcher::start_run(const SessionKey& session, const std::string& node) {
  if (!is_open_) {  // It has closed since the first loop placed the session.
    jobs_.spawn(executor_, give_back(session.id, node, false));
    return;
  }
  ActiveRun& entry = active_[session.id];
  entry.number = ++runs_so_far_;
  // A run waits for the tables at once, so the entry outlasts this call.
  entry.job = jobs_.spawn(executor_, run_session(session, node));
}

Task<> Dispatcher::run_session(SessionKey session, std::string node) {
  HostedRun run{context_, session, node};
  active_.at(session.id).run = &run;
  const HostedRun::Outcome outcome = co_await run.execute();
  if (outcome != HostedRun::Outcome::done && !run.is_abandoned && is_open_)
    co_await closed_.wait(deadline_after(retry_pause));
  // First, because the session can be leased again before the answer is here.
  active_.erase(session.id);
  co_await give_back(session.id, node, outcome == HostedRun::Outcome::failed);
}

Task<> Dispatcher::give_back(std::string session, std::string node, bool crashed) {
  node_.end_run(session);
  co_await release(std::move(session), std::move(node), crashed);
  const bool has_drained = node_.free_place();
  wake_leaser();
  for (std::size_t loop = 0; has_drained && loop < node_.loops(); ++loop) {
    Dispatcher& other = node_.dispatcher(loop);
    on_loop_of(other, [&other] { other.run_ended_.notify_all(); });
  }
}

void Dispatcher::wake_leaser() {
  Dispatcher& first = node_.dispatcher(0);
  if (&first == this) return on_work();
  // Until the node opens, the first loop has not started; it then looks for work by itself.
  if (!node_.is_open() || first.is_waking_.exchange(true)) return;
  on_loop_of(first, [&first] {
    first.is_waking_ = false;
    first.on_work();
  });
}

Task<> Dispatcher::release(std::string session, std::string node, bool crashed) {
  try {
    std::vector<SessionLease> leases{{std::move(session), std::move(node)}};
    const auto statuses = co_await context_.leases.release(std::move(leases), crashed);
    if (statuses.at(0) == "queued") announce_work();
  } catch (const JournalError& error) {
    note_missed(error);
  }
}

void Dispatcher::announce_work() {
  wake_leaser();
  context_.fleet.announce_work();
}

Task<> Dispatcher::announce_updates(std::string session) {
  context_.fleet.announce_updates(session);
  return read_updates(std::move(session));
}

Task<> Dispatcher::read_updates(std::string session) {
  Dispatcher* runner = node_.runner_of(session);
  if (!runner) co_return;
  Task<> read = runner->read_own_updates(std::move(session));
  if (runner == this) co_return co_await std::move(read);
  co_await asio::co_spawn(
      runner->executor_, std::move(read),
      asio::bind_cancellation_slot(asio::cancellation_slot{}, asio::use_awaitable));
}

void Dispatcher::add_reader_node(const std::string& session, std::string node) {
  Dispatcher* runner = node_.runner_of(session);
  if (!runner) return;
  on_loop_of(*runner, [runner, session, node = std::move(node)] {
    if (HostedRun* run = runner->run_of(session)) run->add_reader_node(node);
  });
}

void Dispatcher::repeat_reply(const std::string& session) {
  Dispatcher* runner = node_.runner_of(session);
  if (!runner) return;
  on_loop_of(*runner, [runner, session] {
    if (HostedRun* run = runner->run_of(session)) run->repeat_reply();
  });
}

Task<> Dispatcher::read_own_updates(std::string session) {
  const auto before = active_.find(session);
  if (before == active_.end()) co_return;
  const std::uint64_t number = before->second.number;
  try {
    RunUpdates updates = co_await context_.tables.updates(before->second.run->key());
    // To a later run, the steering may be what an earlier one has taken.
    const auto after = active_.find(session);
    if (after == active_.end() || after->second.number != number) co_return;
    if (after->second.run->update(std::move(updates)))
      Background::Job{after->second.job}.cancel();  // A copy, as the entry may go meanwhile.
  } catch (const JournalError& error) {
    note_missed(error);
  }
}

Task<> Dispatcher::while_idle(SessionKey session,
                              std::function<Task<>(const HostedSession&)> work) {
  for (const Deadline deadline = deadline_after(leaving_patience);; co_await sleep_for(10ms)) {
    const HostedSession found = co_await context_.tables.find(session);
    if (!found.is_within_reach) {
      throw HostError{HostError::Kind::unavailable,
                      "this node cannot see the session's workspace; ask another", 5s};
    }
    if (found.status != SessionStatus::idle || Clock::now() >= deadline) {
      throw HostError{HostError::Kind::conflict,
                      "the session is busy; cancel its run, or wait until it is idle",
                      {},
                      "session_busy"};
    }
    if (co_await under_lease(session.id, SessionStatus::idle, [&] { return work(found); })) break;
  }
}

Task<bool> Dispatcher::under_lease(std::string session, SessionStatus also,
                                   std::function<Task<>()> work) {
  const std::string node = context_.fleet.status().node;
  node_.reserve(session);
  bool is_leased = false;
  std::exception_ptr failure;
  try {
    is_leased = co_await context_.leases.reserve(session, node, also);
    if (is_leased) co_await work();
  } catch (...) {
    failure = std::current_exception();
  }
  node_.end_reservation(session);
  if (is_leased) {
    context_.fleet.refresh(session);
    co_await release(session, node, false);
  }
  if (failure) std::rethrow_exception(failure);
  co_return is_leased;
}

Task<> Dispatcher::erase(const HostedSession& session) {
  const std::vector ids{session.key.id};
  co_await context_.store->erase(session.key.id);
  context_.paused.drop(session.key.id);
  if (context_.options.snapshots)
    co_await context_.options.snapshots->forget(session.workspace, ids);
}

Task<> Dispatcher::store_late_records(std::string session) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  LateRecords& late = *context_.late_records;
  const Deadline deadline = deadline_after(late_record_patience);
  for (Duration pause = 5ms;; pause = std::min(2 * pause, retry_pause)) {
    const bool is_last_try = is_cancelled(caller) || Clock::now() >= deadline;
    try {
      if (HostedRun* run = run_of(session)) {
        run->take_late_records();
      } else if (co_await under_lease(session, SessionStatus::waiting,
                                      [&] { return append_late_records(session); })) {
        co_return;
      } else if (!co_await context_.tables.length_of(session)) {
        break;  // It was deleted.
      }
    } catch (const JournalError& error) {
      note_missed(error);
    }
    if (!late.has(session) || is_last_try) break;
    co_await closed_.wait(deadline_after(pause));
    if (!late.has(session)) break;
  }
  late.take(session);
}

Task<> Dispatcher::append_late_records(std::string session) {
  co_await context_.store->claim(session);
  const ScopeExit claim{[&] { context_.store->release(session); }};
  const auto length = co_await context_.tables.length_of(session);
  const std::vector<Record> records = context_.late_records->take(session);
  if (!length || records.empty()) co_return;
  try {
    co_await context_.store->append(session, *length, records);
  } catch (const JournalError&) {
    context_.late_records->put_back(session, records);
    throw;
  }
}

HostedRun* Dispatcher::run_of(std::string_view session) const {
  const auto found = active_.find(session);
  return found == active_.end() ? nullptr : found->second.run;
}

void Dispatcher::fence(const NodeStatus& status) {
  abandon([&](const HostedRun& run) {
    return run.node() != status.node || (!status.is_sure && run.runs_a_tool());
  });
}

void Dispatcher::abandon(const std::function<bool(const HostedRun&)>& is_chosen) {
  std::vector<Background::Job> jobs;
  for (const auto& [session, active] : active_) {
    if (active.run->is_abandoned || !is_chosen(*active.run)) continue;
    active.run->is_abandoned = true;
    jobs.push_back(active.job);
  }
  for (const Background::Job& job : jobs) job.cancel();
}

void Dispatcher::open(const asio::any_io_executor& executor) {
  executor_ = executor;
  is_open_ = true;
  if (number_ == 0) node_.open();
  context_.late_records->on_first = [this](const std::string& session) {
    jobs_.spawn(executor_, store_late_records(session));
  };
}

void Dispatcher::close() {
  node_.close();
  is_open_ = false;
  closed_.notify_all();
}

void Dispatcher::hand_over() {
  for (const auto& [session, active] : active_) active.run->hand_over();
}

Task<> Dispatcher::finish(Deadline deadline) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  while (node_.places_taken() > 0 && Clock::now() < deadline && !is_cancelled(caller))
    co_await run_ended_.wait(deadline);
  context_.store->stop_waiting();
  abandon([](const HostedRun& /*run*/) { return true; });
  while (node_.places_taken() > 0) co_await run_ended_.wait();
  try {
    if (context_.options.close) co_await uncancellable(context_.options.close());
  } catch (...) {
    log_error("{}", printable_line(current_exception_text()));
  }
  context_.late_records->on_first = nullptr;
  co_await jobs_.finish(Clock::now());
}

}  // namespace tenter
