#include "shadow/launcher.hpp"

#include <bit>

#include <boost/asio/deferred.hpp>
#include <boost/asio/post.hpp>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "chain/chains.hpp"
#include "core/context_data.hpp"
#include "core/running_hook.hpp"
#include "core/shadow_store.hpp"
#include "log/log.hpp"
#include "shadow/snapshot.hpp"

namespace tenter {
namespace {

/// Of one hook's unfinished calls together.
constexpr std::uint64_t max_kept_bytes = std::uint64_t{256} << 20U;

/// One call of a shadow hook.
struct ShadowCall {
  /// The registry has no other hook in any chain, so the usual rules of its timing name the
  /// verdict.
  RunningHook running;
  /// Both are null outside a session.
  std::shared_ptr<SessionLink> session;
  std::shared_ptr<ShadowStore> store;
  /// Absent for a session hook.
  std::optional<Invocation> call;
  std::optional<CopiedChanges> changes;

  void record(HookReport report) const {
    if (!session) return;
    std::string notice{report.notice};
    if (changes && changes->left_out() > 0) {
      append_line(notice, fmt::format("It ran without the contents of {} of the files.",
                                      changes->left_out()));
    }
    report.notice = notice;
    report.call = call ? &*call : nullptr;
    session->report_hook(report);
  }

  void record(std::string_view verdict, Duration took) const {
    record({running.hook->name(), running.hook->definition->timing, verdict, took});
  }
};

using Chain = std::function<Task<>(Registry, HookObserver)>;

template <class Result>
Task<> ignoring_result(Task<Result> chain) {
  co_await std::move(chain);
}

Registry with_only(RegisteredHook& hook, const detail::HookRegistry& registry) {
  auto alone = std::make_shared<detail::HookRegistry>(registry);
  alone->by_timing = {{hook.definition->timing, {&hook}}};
  return alone;
}

Task<> store_records(RunningHook running, std::shared_ptr<ShadowStore> store) {
  ++running.hook->storing;
  co_await store->flush();
  --running.hook->storing;
  running.registry->work_ended->notify_all();
}

/// Waiting for a run to end is no part of the backlog, so it has a task of its own.
void store_in_background(const ShadowCall& shadow, const asio::any_io_executor& executor) {
  if (!shadow.store) return;
  shadow.running.hook->background.spawn(executor, store_records(shadow.running, shadow.store));
}

Task<> carry_out(ShadowCall shadow, Chain chain) {
  const auto executor = co_await asio::this_coro::executor;
  const auto self = co_await asio::this_coro::cancellation_state;
  RegisteredHook& hook = *shadow.running.hook;
  const std::uint64_t bytes = shadow.changes ? shadow.changes->bytes() : 0;
  ++hook.backlog;
  hook.kept_bytes += bytes;
  co_await asio::post(executor, asio::deferred);  // The call goes on first.

  const auto started = Clock::now();
  bool has_answered = false;
  const HookObserver observer = [&](const HookReport& report) {
    has_answered = report.verdict != "cancelled";
    if (has_answered && !report.detached) shadow.record(report);
  };
  co_await chain(shadow.running.registry, observer);
  if (!has_answered && is_cancelled(self)) shadow.record("cut_off", Clock::now() - started);
  store_in_background(shadow, executor);

  if (shadow.changes) co_await slow_blocking([&] { shadow.changes->remove(); });
  hook.kept_bytes -= bytes;
  --hook.backlog;
  shadow.running.registry->work_ended->notify_all();
}

/// Nothing if the hook is not to run: the session has no use for it, or it is too far behind.
std::optional<ShadowCall> admit(const HookContext& context,
                                const std::shared_ptr<SessionLink>& real, const Invocation* call,
                                const asio::any_io_executor& executor) {
  const RunningHook launcher = RunningHook::of(context);
  RegisteredHook& hook = *launcher.hook->shadow;
  ShadowCall shadow{{with_only(hook, *launcher.registry), &hook}};
  if (real) {
    shadow.store = real->shadow_store();
    if (!shadow.store) return std::nullopt;
    shadow.session = shadow_of(real, shadow.store);
  }
  if (call) shadow.call = copy_into(shadow.session, *call);
  const std::size_t behind = hook.backlog + hook.stragglers;
  if (behind < launcher.registry->options.max_shadow_backlog) return shadow;

  // Ever more seldom, since it may stay behind for good.
  if (std::has_single_bit(++hook.dropped)) {
    log_warning("shadow hook {} ({}) has {} unfinished calls, and has missed {}; make it faster",
                printable_line(hook.label), to_string(hook.definition->timing), behind,
                hook.dropped);
  }
  shadow.record("dropped", {});
  store_in_background(shadow, executor);
  return std::nullopt;
}

Chain chain_for(const ShadowCall& shadow, const BeforeToolContext& context) {
  return [call = shadow.call.value(), timing = shadow.running.hook->definition->timing,
          is_repeat = context.is_repeat()](Registry registry, HookObserver observer) {
    return ignoring_result(
        run_shadow_chain(std::move(registry), timing, call, is_repeat, std::move(observer)));
  };
}

Chain chain_for(const ShadowCall& shadow, const ApplyContext& /*context*/) {
  return [copy = shadow.changes.value().context_for(shadow.call.value())](Registry registry,
                                                                          HookObserver observer) {
    return ignoring_result(run_apply_chain(std::move(registry), copy, std::move(observer)));
  };
}

Chain chain_for(const ShadowCall& shadow, const ConnectContext& context) {
  return [copy = ConnectContext{shadow.call.value(), context.host(), context.port()}](
             Registry registry, HookObserver observer) {
    return ignoring_result(run_connect_chain(std::move(registry), copy, std::move(observer)));
  };
}

Chain chain_for(const ShadowCall& shadow, AfterToolContext copy) {
  // A result is never changed in place, so the two can share it.
  static_cast<Invocation&>(copy) = shadow.call.value();
  return [copy = std::move(copy)](Registry registry, HookObserver observer) {
    return ignoring_result(
        run_after_chain(std::move(registry), copy, std::move(observer), nullptr));
  };
}

Chain chain_for(const ShadowCall& shadow, const SessionContext& context) {
  return [copy = copy_into(shadow.session, context)](Registry registry, HookObserver observer) {
    return ignoring_result(run_session_chain(std::move(registry), copy, std::move(observer)));
  };
}

Task<> keep_changes(ShadowCall& shadow, const ApplyContext& context) {
  const RegisteredHook& hook = *shadow.running.hook;
  const std::uint64_t room = max_kept_bytes - std::min(hook.kept_bytes, max_kept_bytes);
  const bool needs_originals = !hook.definition->scope.is_external;
  co_await slow_blocking([&] { shadow.changes.emplace(context, room, needs_originals); });
}

template <class Context>
Task<> launch_shadow(const Context& context) {
  const auto executor = co_await asio::this_coro::executor;
  const Invocation* call = nullptr;
  if constexpr (std::derived_from<Context, Invocation>) call = &context;
  std::optional<ShadowCall> shadow = admit(context, session_of(context), call, executor);
  if (!shadow) co_return;
  if constexpr (std::same_as<Context, ApplyContext>) co_await keep_changes(*shadow, context);
  Chain chain = chain_for(*shadow, context);
  Background& background = shadow->running.hook->background;
  background.spawn(executor, carry_out(std::move(*shadow), std::move(chain)));
}

template <class Context, class Answer>
detail::HookDefinition::Handler launcher_for(const HookHandler<Context, Answer>& /*handler*/) {
  return HookHandler<Context, Answer>{&launch_shadow<Context>};
}

}  // namespace

void add_launcher(RegisteredHook& shadow) {
  const detail::HookDefinition& hook = *shadow.definition;
  shadow.launcher = std::make_unique<RegisteredHook>();
  shadow.launcher->label = shadow.label;
  shadow.launcher->shadow = &shadow;
  shadow.launcher->definition =
      std::make_shared<const detail::HookDefinition>(detail::HookDefinition{
          hook.name,
          hook.timing,
          hook.selector,
          {.timeout = Duration::max(),
           .guard = hook.options.guard,
           .every_call = hook.options.every_call,
           .shadow = true},
          std::visit([](const auto& own) { return launcher_for(own); }, hook.handler),
          {.results = hook.scope.results, .except = hook.scope.except}});
}

}  // namespace tenter
