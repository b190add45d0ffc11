#include "runs/node.hpp"

#include <algorithm>

#include "log/log.hpp"
#include "process/running_programs.hpp"

namespace tenter {
namespace {

std::shared_ptr<ProcessGate> gate_for(const HostLimits& limits) {
  const HostLimits usual;
  const std::size_t all = limits.max_processes;
  std::size_t share = limits.max_processes_per_tenant;
  // The usual share shrinks with the total, or one tenant could take every place.
  if (share == usual.max_processes_per_tenant)
    share = std::clamp<std::size_t>(share * all / usual.max_processes, 1, share);
  return std::make_shared<ProcessGate>(all, share);
}

}  // namespace

std::shared_ptr<Node> Node::of(const SqlStore& store, const HostLimits& limits) {
  if (auto shared = store.shared_by_hosts.lock()) return std::static_pointer_cast<Node>(shared);
  return std::make_shared<Node>(limits, Affinity::session);
}

Node::Node(const HostLimits& limits, Affinity affinity)
    : tool_gate{gate_for(limits)},
      hook_gate{gate_for(limits)},
      background_gate{gate_for(limits)},
      affinity_{affinity} {}

std::size_t Node::add(Dispatcher& dispatcher) {
  loops_.emplace_back().dispatcher = &dispatcher;
  return loops_.size() - 1;
}

void Node::open() {
  is_open_ = true;
}

void Node::close() {
  const std::scoped_lock lock{mutex_};
  is_open_ = false;
}

Dispatcher* Node::place(const SessionKey& session, const std::string& node) {
  const std::string& name = affinity_ == Affinity::tenant ? session.tenant : session.id;
  Dispatcher& chosen = dispatcher(std::hash<std::string>{}(name) % loops());
  const std::scoped_lock lock{mutex_};
  if (!is_open_ || !runs_.emplace(session.id, PlacedRun{&chosen, node}).second) return nullptr;
  ++taken_;
  return &chosen;
}

void Node::end_run(const std::string& session) {
  const std::scoped_lock lock{mutex_};
  runs_.erase(session);
}

bool Node::free_place() {
  const std::scoped_lock lock{mutex_};
  return --taken_ == 0 && !is_open_;
}

Dispatcher* Node::runner_of(std::string_view session) const {
  const std::scoped_lock lock{mutex_};
  const auto run = runs_.find(session);
  return run == runs_.end() ? nullptr : run->second.dispatcher;
}

void Node::reserve(const std::string& session) {
  const std::scoped_lock lock{mutex_};
  reserved_.insert(session);
}

void Node::end_reservation(const std::string& session) {
  const std::scoped_lock lock{mutex_};
  reserved_.erase(reserved_.find(session));
}

bool Node::uses(const SessionLease& lease) const {
  const std::scoped_lock lock{mutex_};
  const auto run = runs_.find(lease.session);
  return (run != runs_.end() && run->second.node == lease.node) ||
         reserved_.contains(lease.session);
}

void Node::watch(std::size_t loop, const asio::any_io_executor& executor) {
  loops_[loop].programs = &RunningPrograms::of(executor);
  report_alive(loop);
}

bool Node::has_hung_for(Duration time) const {
  const Deadline limit = Clock::now() - time;
  return std::ranges::any_of(loops_,
                             [&](const Loop& loop) { return loop.last_report.load() < limit; });
}

void Node::kill_programs_if_hung_for(Duration time) {
  for (const Loop& loop : loops_) {
    if (loop.last_report.load() >= Clock::now() - time) continue;
    if (const std::size_t killed = loop.programs->kill_all(); killed > 0)
      log_error("the lease has run out while an event loop hangs; killed {} programs", killed);
  }
}

}  // namespace tenter
