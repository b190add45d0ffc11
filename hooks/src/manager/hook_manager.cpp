#include <algorithm>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "chain/chains.hpp"
#include "core/redacted_call.hpp"
#include "core/running_hook.hpp"
#include "log/log.hpp"
#include "shadow/launcher.hpp"

namespace tenter {
namespace {

/// For shadow hooks that were cancelled to record that. It is above `cancelled_timeout`.
constexpr std::chrono::seconds last_records_patience{2};

bool has_records_to_come(const std::shared_ptr<RegisteredHook>& hook) {
  return hook->backlog > 0 || hook->storing > 0;
}

Task<> cancel_all(Registry registry) {
  for (const auto& hook : registry->all) hook->background.cancel();
  const Deadline deadline = deadline_after(last_records_patience);
  while (std::ranges::any_of(registry->all, has_records_to_come) && Clock::now() < deadline)
    co_await registry->work_ended->wait(deadline);
}

Task<> cancel_backlogs(Registry registry, Duration patience) {
  const Deadline deadline = deadline_after(patience);
  const auto has_backlog = [](const auto& hook) { return hook->backlog > 0; };
  while (std::ranges::any_of(registry->all, has_backlog) && Clock::now() < deadline)
    co_await registry->work_ended->wait(deadline);
  for (const auto& hook : registry->all) {
    if (has_backlog(hook)) hook->background.cancel();
  }
}

Task<> call_on_drain(const HookOptions& options) {
  co_await options.on_drain();
}

Task<bool> drain_hooks(Registry registry, Duration patience) {
  const auto executor = co_await asio::this_coro::executor;
  const Deadline deadline = deadline_after(patience);
  const auto any_hook = [&](auto is_it) { return std::ranges::any_of(registry->all, is_it); };
  const auto straggles = [](const auto& hook) { return hook->stragglers > 0; };
  const auto is_busy = [&](const auto& hook) {
    return straggles(hook) || hook->background_tasks > 0 || has_records_to_come(hook);
  };
  // Such a hook may add to what it has collected, so then there is a second round.
  const auto still_collects = [&](const auto& hook) {
    return straggles(hook) || (hook->backlog > 0 && hook->options().on_drain);
  };
  for (int rounds = any_hook(still_collects) ? 2 : 1; rounds > 0; --rounds) {
    for (const auto& hook : registry->all) {
      if (hook->options().on_drain)
        RunningHook{registry, hook.get()}.spawn(executor, call_on_drain(hook->options()));
    }
    while (any_hook(is_busy)) {
      if (Clock::now() >= deadline) {
        co_await cancel_all(registry);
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
  const auto has_it = [&](const RegisteredHook* other) {
    return other->label == label && other->options().shadow == hook.options().shadow;
  };
  for (int number = 2; std::ranges::any_of(registry.hooks_of(hook.timing()), has_it); ++number)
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
  if (hook.options().shadow) {
    add_launcher(*registered);
    next->by_timing[hook.timing()].push_back(registered->launcher.get());
  } else {
    next->by_timing[hook.timing()].push_back(registered.get());
    if (hook.timing() == Timing::before_tool) next->for_approved_calls.push_back(registered.get());
    if (hook.options().redactor) next->redactors.push_back(registered->definition.get());
  }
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
  RegisteredHook* first = hooks.front();
  RunningHook{registry_, first->shadow ? first->shadow : first}.spawn(
      executor, pass_on(execute(std::move(context), std::move(observer)), std::move(on_end)));
}

bool HookManager::has_hooks(Timing timing) const {
  return !registry_->hooks_of(timing).empty();
}

bool HookManager::has_deciding_hooks(Timing timing) const {
  return std::ranges::any_of(registry_->hooks_of(timing),
                             [](const RegisteredHook* hook) { return !hook->shadow; });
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

Task<std::optional<std::string>> HookManager::redacted_output(Invocation call,
                                                              std::string output) const {
  const Registry registry = registry_;
  for (const RegisteredHook* hook : registry->hooks_of(Timing::after_tool)) {
    if (!hook->definition->selects(call)) continue;
    const HookOptions& options = hook->options();
    if (options.output_redactor) {
      output = co_await options.output_redactor(call, std::move(output));
    } else if (options.on_failure == OnFailure::block) {
      co_return std::nullopt;
    }
  }
  co_return registry->redacted(output);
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
                     .async = hook->is_async,
                     .shadow = hook->options().shadow,
                     .dropped = hook->dropped});
  }
  return stats;
}

Task<> HookManager::cut_off_shadows(Duration patience) const {
  return interruptible(cancel_backlogs(registry_, patience));
}

Task<bool> HookManager::drain(Duration patience) const {
  return interruptible(drain_hooks(registry_, patience));
}

}  // namespace tenter
