#include <algorithm>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "chain/chains.hpp"
#include "core/redacted_call.hpp"
#include "core/running_hook.hpp"
#include "log/log.hpp"

namespace tenter {
namespace {

Task<> call_on_drain(const HookOptions& options) {
  co_await options.on_drain();
}

Task<bool> drain_hooks(Registry registry, Duration patience) {
  const auto executor = co_await asio::this_coro::executor;
  const Deadline deadline = deadline_after(patience);
  const auto any_hook = [&](auto is_it) { return std::ranges::any_of(registry->all, is_it); };
  const auto straggles = [](const auto& hook) { return hook->stragglers > 0; };
  const auto is_busy = [&](const auto& hook) {
    return straggles(hook) || hook->background_tasks > 0;
  };
  // A straggler may add to what its hook has collected, so then there is a second round.
  for (int rounds = any_hook(straggles) ? 2 : 1; rounds > 0; --rounds) {
    for (const auto& hook : registry->all) {
      if (hook->options().on_drain)
        RunningHook{registry, hook.get()}.spawn(executor, call_on_drain(hook->options()));
    }
    while (any_hook(is_busy)) {
      if (Clock::now() >= deadline) {
        for (const auto& hook : registry->all) hook->background.cancel();
        co_return false;
      }
      co_await registry->work_ended->wait(deadline);
    }
  }
  co_return true;
}

Task<> pass_on(Task<SessionDecision> chain, std::function<void(const SessionDecision&)> on_end) {
  on_end(co_await std::move(chain));
}

std::string label_for(const Hook& hook, const detail::HookRegistry& registry) {
  std::string label = hook.name();
  for (int number = 2;
       std::ranges::count(registry.hooks_of(hook.timing()), label, &RegisteredHook::label) > 0;
       ++number)
    label = fmt::format("{} ({})", hook.name(), number);
  return label;
}

}  // namespace

HookManager::HookManager(HookManagerOptions options)
    : registry_{
          std::make_shared<const detail::HookRegistry>(detail::HookRegistry{.options = options})} {}

void HookManager::register_hook(const Hook& hook) {
  for (const Hook& part : hook.parts()) register_part(part);
}

void HookManager::register_part(const Hook& hook) {
  auto next = std::make_shared<detail::HookRegistry>(*registry_);
  auto registered = std::make_shared<RegisteredHook>();
  registered->definition = detail::HookDefinition::of(hook);
  registered->label = label_for(hook, *registry_);
  registered->is_async = registered->definition->scope.is_async;
  next->by_timing[hook.timing()].push_back(registered.get());
  if (registered->definition->options.redactor)
    next->redactors.push_back(registered->definition.get());
  next->all.push_back(std::move(registered));
  registry_ = std::move(next);
}

Task<Decision> HookManager::execute_before_tool(Invocation call, HookObserver observer) const {
  return run_before_chain(registry_, std::move(call), std::move(observer));
}

Task<Decision> HookManager::execute_before_tool(std::string tool, json::object args) const {
  return execute_before_tool(Invocation{std::move(tool), std::move(args)});
}

Task<Decision> HookManager::execute_before_approved_tool(Invocation call,
                                                         HookObserver observer) const {
  return run_approved_chain(registry_, std::move(call), std::move(observer));
}

Task<Decision> HookManager::execute_permission_request(Invocation call,
                                                       HookObserver observer) const {
  return shielded(run_permission_chain(registry_, std::move(call), std::move(observer)));
}

Task<ApplyDecision> HookManager::execute_before_apply(ApplyContext context,
                                                      HookObserver observer) const {
  return run_apply_chain(registry_, std::move(context), std::move(observer));
}

Task<Decision> HookManager::execute_before_connect(ConnectContext context,
                                                   HookObserver observer) const {
  return run_connect_chain(registry_, std::move(context), std::move(observer));
}

Task<std::string> HookManager::execute_after_tool(Invocation call, CallResult result,
                                                  HookObserver observer, Images* images) const {
  return run_after_chain(registry_, AfterToolContext{std::move(call), std::move(result)},
                         std::move(observer), images);
}

Task<std::string> HookManager::execute_after_tool(std::string tool, json::object args,
                                                  ToolResult result) const {
  return execute_after_tool(Invocation{std::move(tool), std::move(args)},
                            {.outcome = result.is_error ? Outcome::error : Outcome::ok,
                             .text = std::move(result.text),
                             .details = std::move(result.details),
                             .images = std::move(result.images)});
}

Task<SessionDecision> HookManager::execute(SessionContext context, HookObserver observer) const {
  if (is_for_calls(context.timing())) {
    throw std::invalid_argument{"execute is for session hooks; see execute_before_tool"};
  }
  return run_session_chain(registry_, std::move(context), std::move(observer));
}

void HookManager::start(const asio::any_io_executor& executor, SessionContext context,
                        HookObserver observer,
                        std::function<void(const SessionDecision&)> on_end) const {
  const auto hooks = registry_->hooks_of(context.timing());
  if (hooks.empty()) return on_end({});
  RunningHook{registry_, hooks.front()}.spawn(
      executor, pass_on(execute(std::move(context), std::move(observer)), std::move(on_end)));
}

bool HookManager::has_hooks(Timing timing) const {
  return !registry_->hooks_of(timing).empty();
}

void HookManager::warn_of_unmatched(const ToolSet& tools) const {
  for (const auto& hook : registry_->all) {
    const detail::HookDefinition& definition = *hook->definition;
    if (std::exchange(hook->was_matcher_checked, true) || !is_for_calls(definition.timing) ||
        definition.selector.matcher.could_match_any(tools))
      continue;
    log_warning(
        "hook {} will not run, because its matcher \"{}\" names none of the tools; check the "
        "spelling",
        printable_line(hook->label), printable_line(definition.options.matcher));
  }
}

bool HookManager::redacts() const {
  return !registry_->redactors.empty();
}

std::string HookManager::redacted(std::string_view text) const {
  return registry_->redacted(text);
}

json::object HookManager::redacted_args(const json::object& args) const {
  return redacted_arguments(args, [this](std::string_view text) { return redacted(text); })
      .value_or(args);
}

std::vector<HookStats> HookManager::stats() const {
  std::vector<HookStats> stats;
  stats.reserve(registry_->all.size());
  for (const auto& hook : registry_->all) {
    stats.push_back({.name = hook->label,
                     .timing = hook->definition->timing,
                     .calls = hook->calls,
                     .skips = hook->skips,
                     .failures = hook->failures,
                     .timeouts = hook->timeouts,
                     .stalls = hook->stalls,
                     .stragglers = hook->stragglers,
                     .total = hook->latency.total(),
                     .max = hook->latency.max(),
                     .p50 = hook->latency.percentile(50),
                     .p99 = hook->latency.percentile(99),
                     .async = hook->is_async});
  }
  return stats;
}

Task<bool> HookManager::drain(Duration patience) const {
  return interruptible(drain_hooks(registry_, patience));
}

}  // namespace tenter
