#include <algorithm>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/io/cancellation.hpp>

#include "chain/chains.hpp"
#include "core/redacted_call.hpp"

namespace tenter {
namespace {

Task<bool> await_stragglers(Roster roster, Duration patience) {
  const Deadline deadline = deadline_after(patience);
  while (std::ranges::any_of(roster->all, [](const auto& hook) { return hook->stragglers > 0; })) {
    if (LoopClock::now() >= deadline) co_return false;
    co_await roster->straggler_ended->wait(deadline);
  }
  co_return true;
}

}  // namespace

HookManager::HookManager(HookManagerOptions options)
    : roster_{std::make_shared<const detail::HookRoster>(detail::HookRoster{.options = options})} {}

void HookManager::register_hook(const Hook& hook) {
  auto next = std::make_shared<detail::HookRoster>(*roster_);
  auto registered = std::make_shared<RegisteredHook>();
  registered->definition = detail::HookDefinition::of(hook);
  next->by_timing[hook.timing()].push_back(registered.get());
  if (registered->definition->scope.censor) next->redactors.push_back(registered->definition.get());
  next->all.push_back(std::move(registered));
  roster_ = std::move(next);
}

Task<Decision> HookManager::execute_before_tool(Invocation call, HookObserver observer) const {
  return run_before_chain(roster_, std::move(call), std::move(observer));
}

Task<Decision> HookManager::execute_before_tool(std::string tool, json::object args) const {
  return execute_before_tool(Invocation{std::move(tool), std::move(args)});
}

Task<Decision> HookManager::execute_before_approved_tool(Invocation call,
                                                         HookObserver observer) const {
  return run_approved_chain(roster_, std::move(call), std::move(observer));
}

Task<Decision> HookManager::execute_permission_request(Invocation call,
                                                       HookObserver observer) const {
  return shielded(run_permission_chain(roster_, std::move(call), std::move(observer)));
}

Task<std::string> HookManager::execute_after_tool(Invocation call, CallResult result,
                                                  HookObserver observer) const {
  return run_after_chain(roster_, AfterToolContext{std::move(call), std::move(result)},
                         std::move(observer));
}

Task<std::string> HookManager::execute_after_tool(std::string tool, json::object args,
                                                  ToolResult result) const {
  return execute_after_tool(
      Invocation{std::move(tool), std::move(args)},
      CallResult{result.is_error ? Outcome::error : Outcome::ok, std::move(result.text)});
}

Task<SessionDecision> HookManager::execute(SessionContext context, HookObserver observer) const {
  if (context.timing() <= Timing::permission_request) {
    throw std::invalid_argument{"execute is for session hooks; see execute_before_tool"};
  }
  return run_session_chain(roster_, std::move(context), std::move(observer));
}

bool HookManager::has_hooks(Timing timing) const {
  return !roster_->hooks_of(timing).empty();
}

bool HookManager::redacts() const {
  return !roster_->redactors.empty();
}

std::string HookManager::redacted(std::string_view text) const {
  return roster_->censored(text);
}

json::object HookManager::redacted_args(const json::object& args) const {
  return redacted_arguments(args, [this](std::string_view text) { return redacted(text); })
      .value_or(args);
}

std::vector<HookStats> HookManager::stats() const {
  std::vector<HookStats> stats;
  stats.reserve(roster_->all.size());
  for (const auto& hook : roster_->all) {
    stats.push_back({.name = hook->name(),
                     .timing = hook->definition->timing,
                     .calls = hook->latency.count(),
                     .skips = hook->skips,
                     .failures = hook->failures,
                     .timeouts = hook->timeouts,
                     .stalls = hook->stalls,
                     .stragglers = hook->stragglers,
                     .total = hook->latency.total(),
                     .max = hook->latency.max(),
                     .p50 = hook->latency.percentile(50),
                     .p99 = hook->latency.percentile(99)});
  }
  return stats;
}

Task<bool> HookManager::drain(Duration patience) const {
  return interruptible(await_stragglers(roster_, patience));
}

}  // namespace tenter
