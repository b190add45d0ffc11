#include "run/chains.hpp"

#include <algorithm>

#include <tenter/io/files.hpp>
#include <tenter/io/random.hpp>
#include <tenter/io/text.hpp>

#include "core/context_data.hpp"
#include "core/hook_definition.hpp"
#include "run/samples.hpp"

namespace tenter {
namespace {

using detail::HookDefinition;
using Action = Verdict::Action;
using Kind = BenchRow::Kind;

template <class Context, class Answer>
HookDefinition::Handler idle_handler_like(const HookHandler<Context, Answer>& /*handler*/) {
  return HookHandler<Context, Answer>{[](const Context& /*context*/) {}};
}

void add_time(BenchRow& row, std::size_t number, Deadline start, Deadline end) {
  row.times.push_back({number, start.time_since_epoch(), end - start});
}

void note_failure(BenchRow& row, const HookReport& report) {
  if (!report.error.empty() && row.error.empty()) row.error = preview(report.error, 500);
}

/// A subagent's session, which leaves everything to its root.
class ChildLink final : public SessionLink {
 public:
  ChildLink(const std::shared_ptr<SessionLink>& parent, int number, const std::string& agent) {
    id = random_id(16);
    lineage = std::make_unique<const Lineage>(Lineage{parent, number, agent});
    tenant = parent->tenant;
    metadata = parent->metadata;
    workspace = parent->workspace;
    permission_mode = parent->permission_mode;
  }

  Task<> write_transcript(std::filesystem::path file) override {
    return root().write_transcript(std::move(file));
  }
  void tell_model(std::string_view /*text*/) override {}
  void set_value(std::string_view key, json::value value) override {
    root().set_value(key, std::move(value));
  }
  [[nodiscard]] const json::object& values() const override { return root().values(); }
  void report_hook(const HookReport& report) override { root().report_hook(report); }
  [[nodiscard]] std::shared_ptr<ShadowStore> shadow_store() override {
    return root().shadow_store();
  }
};

}  // namespace

/// One run of one chain.
struct TimedChains::Watch {
  TimedChains& chains;
  std::size_t number;
  Deadline start = Clock::now();
  Deadline last_report = start;

  HookObserver observer() {
    return chains.times_hooks ? HookObserver{std::bind_front(&Watch::hear, this)} : HookObserver{};
  }

  void hear(const HookReport& report) {
    const Deadline now = Clock::now();
    BenchRow& row = *chains.row_of(report);
    row.async |= report.detached;
    if (row.shadow || report.detached) {
      ++chains.unreported_;
    } else {
      add_time(row, number, last_report, now);
      note_failure(row, report);
    }
    last_report = Clock::now();
  }

  void stop(Timing timing) const {
    add_time(chains.rows[chains.chain_rows_.at(timing)], number, start, Clock::now());
  }
};

TimedChains::TimedChains(std::span<const Hook> hooks, std::shared_ptr<SessionLink> session)
    : session_{std::move(session)}, hooks_{hooks.begin(), hooks.end()} {
  for (const Hook& hook : hooks_) {
    const bool shadow = hook.options().shadow;
    manager_.register_hook(hook);
    // Nothing reports the start of a shadow hook, so its cost would fall to the next hook.
    if (shadow) manager_.register_hook(idle_copy_of(hook, false));
    hook_rows_[{hook.timing(), hook.name()}] = rows.size();
    rows.push_back(
        {Kind::hook, hook.timing(), hook.name(), HookDefinition::of(hook)->scope.is_async, shadow});
  }
  for (const Hook& hook : hooks_) {
    if (chain_rows_.try_emplace(hook.timing(), rows.size()).second)
      rows.push_back({Kind::chain, hook.timing()});
  }
  rows.push_back({Kind::total});
}

BenchRow* TimedChains::row_of(const HookReport& report) {
  const auto found = hook_rows_.find({report.timing, report.name});
  return found == hook_rows_.end() ? nullptr : &rows[found->second];
}

void TimedChains::hear_late(const HookReport& report) {
  BenchRow* row = row_of(report);
  if (!row) return;
  if (report.verdict == "dropped") {
    ++row->dropped;
  } else {
    const Deadline now = Clock::now();
    add_time(*row, row->times.size(), now - report.duration, now);
    note_failure(*row, report);
  }
  --unreported_;
  reported_.notify_all();
}

Task<> TimedChains::settle() {
  while (unreported_ > 0) co_await reported_.wait();
}

Task<Decision> TimedChains::run_chain(Timing timing, const ReadySample& sample,
                                      const Invocation& call, std::size_t number,
                                      const CallResult& result) {
  Decision decision;
  if (!manager_.has_hooks(timing)) co_return decision;
  if (timing == Timing::before_connect) {
    for (const auto& [host, port] : sample.rest->connections) {
      ConnectContext context{call, host, port};
      Watch watch{*this, number};
      co_await manager_.execute_before_connect(std::move(context), watch.observer());
      watch.stop(timing);
    }
  } else if (timing == Timing::before_apply) {
    for (const auto& [changes, original] : sample.rest->changes) {
      if (changes.empty()) continue;
      auto context = detail::ApplyData::context_of(call, {changes, {}, file_clock_now(), original});
      Watch watch{*this, number};
      co_await manager_.execute_before_apply(std::move(context), watch.observer());
      watch.stop(timing);
    }
  } else if (timing == Timing::after_tool) {
    CallResult copy = result;
    Watch watch{*this, number};
    co_await manager_.execute_after_tool(call, std::move(copy), watch.observer());
    watch.stop(timing);
  } else {
    Watch watch{*this, number};
    if (timing == Timing::before_tool) {
      decision = co_await manager_.execute_before_tool(call, watch.observer());
    } else {
      decision = co_await manager_.execute_permission_request(call, watch.observer());
    }
    watch.stop(timing);
  }
  co_return decision;
}

Task<> TimedChains::put_call(const ReadySample& sample, std::size_t number) {
  const CallResult& result = sample.rest->result;
  Invocation call = sample.call.value();
  Decision decision = co_await run_chain(Timing::before_tool, sample, call, number, result);
  if (decision.rewritten) call = *decision.rewritten;
  if (decision.action == Action::ask ||
      (decision.action == Action::proceed && sample.rest->needs_approval)) {
    decision = co_await run_chain(Timing::permission_request, sample, call, number, result);
    if (decision.rewritten) call = *decision.rewritten;
  }
  if (decision.skipped()) {
    ++denials[decision.decided_by];
    const CallResult skipped{decision.outcome, decision.text, decision.decided_by, false};
    co_await run_chain(Timing::after_tool, sample, call, number, skipped);
    co_return;
  }
  for (const Timing timing : {Timing::before_connect, Timing::before_apply, Timing::after_tool})
    co_await run_chain(timing, sample, call, number, result);
}

std::shared_ptr<SessionLink> TimedChains::session_for(const SampleEvent& event) {
  if (!is_of_subagent(event.timing)) return session_;
  std::shared_ptr<SessionLink>& child = children_[event.subject];
  if (!child)
    child =
        std::make_shared<ChildLink>(session_, static_cast<int>(children_.size()), event.subject);
  return child;
}

Task<> TimedChains::put_event(const ReadySample& sample, std::size_t number, Deadline due) {
  const SampleEvent& event = sample.event;
  SessionContext context = detail::SessionContextData::context_of({.timing = event.timing,
                                                                   .subject = event.subject,
                                                                   .text = event.text,
                                                                   .session = session_for(event),
                                                                   .call = sample.waiting});
  Watch watch{*this, number, due, Clock::now()};
  co_await manager_.execute(std::move(context), watch.observer());
  watch.stop(event.timing);
}

Task<> TimedChains::put(const ReadySample& sample, std::size_t number, Deadline due) {
  if (!sample.call) co_return co_await put_event(sample, number, due);
  co_await put_call(sample, number);
  add_time(rows.back(), number, due, Clock::now());
}

Task<> TimedChains::put_to(Timing timing, const ReadySample& sample, std::size_t number) {
  if (!sample.call) co_return co_await put_event(sample, number, Clock::now());
  co_await run_chain(timing, sample, *sample.call, number, sample.rest->result);
}

Hook renamed(const Hook& hook, std::string name) {
  const HookDefinition& own = *HookDefinition::of(hook);
  return HookDefinition::make(std::move(name), own.timing, own.handler, own.options, own.scope);
}

Hook idle_copy_of(const Hook& hook, bool shadow) {
  const HookDefinition& own = *HookDefinition::of(hook);
  return HookDefinition::make(
      own.name, own.timing,
      std::visit([](const auto& handler) { return idle_handler_like(handler); }, own.handler),
      {.matcher = own.options.matcher,
       .timeout = Duration::max(),
       .guard = own.options.guard,
       .every_call = own.options.every_call,
       .condition = own.options.condition,
       .shadow = shadow},
      {.results = own.scope.results, .except = own.scope.except, .folder = own.scope.folder});
}

}  // namespace tenter
