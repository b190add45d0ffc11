#pragma once

#include <map>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/io/condition.hpp>
#include <tenter/measure/bench_hooks.hpp>

#include "async/clock.hpp"
#include "core/session_link.hpp"

namespace tenter {

/// A call whose effects and commands have been worked out, as they are before any hook sees it; or
/// else an event.
struct ReadySample {
  std::optional<Invocation> call;
  std::shared_ptr<const SampleCall> rest;
  SampleEvent event;
  /// Of a notification: the call that waits for its approval.
  std::optional<Invocation> waiting;
};

/// Puts samples to the chains of some hooks, in a session of its own, and times them from outside:
/// a hook's time runs from one report of the chain to the next.
class TimedChains {
 public:
  /// The hooks are single ones, and no two of a timing have the same name.
  TimedChains(std::span<const Hook> hooks, std::shared_ptr<SessionLink> session);
  TimedChains(const TimedChains&) = delete;
  TimedChains& operator=(const TimedChains&) = delete;

  /// All chains that the sample would pass. Its whole time counts from `due`.
  Task<> put(const ReadySample& sample, std::size_t number, Deadline due);
  /// Only those of one timing, whatever the others would say.
  Task<> put_to(Timing timing, const ReadySample& sample, std::size_t number);
  /// Takes a report that no chain waited for.
  void hear_late(const HookReport& report);
  /// Waits for async and shadow hooks.
  Task<> settle();

  [[nodiscard]] const HookManager& manager() const { return manager_; }

  /// One for each hook, then each chain, then the total. A time starts at the clock's epoch.
  std::vector<BenchRow> rows;
  /// Without it a chain has no observer, whose cost would count as the chain's own.
  bool times_hooks = true;
  /// How many calls each hook has denied.
  std::map<std::string, std::size_t> denials;

 private:
  struct Watch;

  Task<Decision> run_chain(Timing timing, const ReadySample& sample, const Invocation& call,
                           std::size_t number, const CallResult& result);
  Task<> put_call(const ReadySample& sample, std::size_t number);
  Task<> put_event(const ReadySample& sample, std::size_t number, Deadline due);
  std::shared_ptr<SessionLink> session_for(const SampleEvent& event);
  BenchRow* row_of(const HookReport& report);

  HookManager manager_;
  std::shared_ptr<SessionLink> session_;
  /// By the subagent's name.
  std::map<std::string, std::shared_ptr<SessionLink>> children_;
  std::map<std::pair<Timing, std::string_view>, std::size_t> hook_rows_;
  std::map<Timing, std::size_t> chain_rows_;
  std::vector<Hook> hooks_;
  /// Calls of async and shadow hooks that have not reported yet.
  std::ptrdiff_t unreported_ = 0;
  Condition reported_;
};

/// The same hook under another name.
Hook renamed(const Hook& hook, std::string name);
/// One that is selected just as `hook` is, but does nothing.
Hook idle_copy_of(const Hook& hook, bool shadow);

}  // namespace tenter
