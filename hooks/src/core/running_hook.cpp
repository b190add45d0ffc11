#include "core/running_hook.hpp"

#include <tenter/io/cancellation.hpp>

#include "core/session_label.hpp"
#include "log/log.hpp"
#include "text/exception_text.hpp"

namespace tenter {

namespace {

void count_failure(const RunningHook& running, std::string_view error) {
  std::ignore = running.record_failure(fmt::format("in the background: {}", error), false, nullptr);
}

Task<> run_in_background(RunningHook running, Task<> task) {
  const auto self = co_await asio::this_coro::cancellation_state;
  ++running.hook->background_tasks;
  try {
    co_await interruptible(std::move(task));
  } catch (...) {
    count_failure(
        running, is_cancelled(self) ? "it was ended before it finished" : current_exception_text());
  }
  --running.hook->background_tasks;
  running.registry->work_ended->notify_all();
}

Task<> spawn_within_limit(RunningHook running, Task<> task) {
  const auto executor = co_await asio::this_coro::executor;
  if (running.hook->background_tasks >= running.registry->options.max_background_tasks) {
    throw std::runtime_error{fmt::format("{} tasks that it spawned have not ended; spawn fewer",
                                         running.hook->background_tasks)};
  }
  running.spawn(executor, std::move(task));
}

}  // namespace

RunningHook RunningHook::of(const HookContext& context) {
  Registry owner = context.registry_.lock();
  if (!owner) throw std::logic_error{"this context has no HookManager"};
  return {std::move(owner), context.hook_};
}

HookFailure RunningHook::record_failure(std::string_view error, bool timed_out,
                                        const SessionLink* session) const {
  HookFailure failure{hook->name(), "an exception with no message", timed_out};
  if (!error.empty()) failure.error = registry->redacted(error);
  ++hook->failures;
  if (timed_out) ++hook->timeouts;
  log_warning("{}hook {} ({}) failed{}: {}", hook->options().shadow ? "shadow " : "",
              printable_line(hook->label), to_string(hook->definition->timing),
              in_hosted_session(session), printable_line(preview(failure.error, 1000)));
  return failure;
}

void RunningHook::spawn(const asio::any_io_executor& executor, Task<> task) const {
  hook->background.spawn(executor, run_in_background(*this, std::move(task)));
}

Task<> HookContext::spawn(Task<> task) const {
  return spawn_within_limit(RunningHook::of(*this), std::move(task));
}

}  // namespace tenter
